"""A recording's events and scores, gathered whole, for tables, annotations and plots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from firmware_protocol.signals import Floats
from recordings.recording import Label, Recording
from recordings.spreadsheet import cell
from recordings.voice import SPEAKING

from .events import Event, rfc3339
from .loading import AnyModel
from .replay import check_fit, replay_between
from .utterances.judging import Judged

EVENTS_HEADER = "recording,wearer,group,task,label,probability,time_s,time,model,simulated,number,intention\n"

_MOMENT_S = 0.1  # an event with no length of its own


class Series(NamedTuple):
    """One wearer's scores for one task. Both are (hops,)."""

    time_s: Floats
    probability: Floats


@dataclass
class Findings:
    """`events` are in order of time, and `scores` are by wearer and task."""

    events: list[Event] = field(default_factory=list)
    scores: dict[tuple[str, str], Series] = field(default_factory=dict)
    utterances: list[Judged] = field(default_factory=list)


def replayed(
    recording: Recording,
    models: Sequence[AnyModel],
    start_s: float | None = None,
    stop_s: float | None = None,
    *,
    scores: bool = True,
) -> Findings:
    check_fit([recording], models)
    events, wearers = [], recording.wearers
    utterances: list[Judged] = []
    pieces: dict[str, list[tuple[np.ndarray, ...]]] = defaultdict(list)
    for _, results in replay_between(recording, models, start_s, stop_s, scores=scores):
        events += results.events
        utterances += results.utterances
        for one in results.scores:
            pieces[one.model.card.task].append((one.row, one.time_s, one.probability))
    findings = Findings(sorted(events, key=lambda event: event.time_s), {}, utterances)
    for task, own in pieces.items():
        row, time_s, probability = map(np.concatenate, zip(*own, strict=True))
        order = row.argsort(kind="stable")
        rows, firsts = np.unique(row[order], return_index=True)
        for number, hops in zip(rows.tolist(), np.split(order, firsts[1:]), strict=True):
            findings.scores[wearers[number], task] = Series(time_s[hops], probability[hops])
    return findings


def findings_of(recording: Recording, models: Sequence[AnyModel], *, scores: bool = True) -> Findings:
    """With no model: the events that a hub sent live, or else those that voice activity gives."""
    if recording.recorded and not models:
        events = msgspec.convert(list(recording.recorded.events()), list[Event])
        return Findings(sorted(events, key=lambda event: event.time_s))
    if models or any(stream.signal.kind == "voice" for stream in recording.streams):
        return replayed(recording, models, scores=scores)
    return Findings()


def write_events(file: TextIO, recording: Recording, events: Sequence[Event]) -> None:
    for event in events:
        texts = map(cell, (recording.name, event.wearer, event.group, event.task, event.label))
        time = "" if recording.started_unix_s is None else rfc3339(recording.started_unix_s + event.time_s)
        file.write(
            f"{','.join(texts)},{event.probability},{event.time_s:.3f},{time},{cell(event.model)},"
            f"{str(event.simulated).lower()},{event.number},{event.intention or ''}\n"
        )


def as_labels(recording: Recording, events: Sequence[Event]) -> Iterator[Label]:
    """Speech from its start to its end, and each intention over its horizon, with its outcome beneath."""
    speaking: dict[str, list[Event]] = defaultdict(list)
    intentions = {event.number: event for event in events if event.task == "intention"}
    for event in events:
        if event.task == "speaking":
            speaking[event.wearer].append(event)
            continue
        if event.start_s is not None:
            text = f"{event.label} {event.probability:.2f}"
            yield Label(f"{event.wearer} {event.task}", event.start_s, event.time_s, text, event.wearer)
            continue
        span = intentions.get(event.intention or 0, event)
        text = event.label if event.task == "outcome" else f"{event.label} {event.probability:.2f}"
        end_s = span.time_s + (span.horizon_s or _MOMENT_S)
        yield Label(f"{event.wearer} {event.task}", span.time_s, end_s, text, event.wearer)
    for wearer, own in speaking.items():
        silences_s = _silences_s(recording, wearer)
        for event, until_s in zip(own, [*(later.time_s for later in own[1:]), np.inf], strict=True):
            if event.label == SPEAKING:
                heard_until_s = silences_s.take(silences_s.searchsorted(event.time_s), mode="clip")
                end_s = max(min(until_s, float(heard_until_s)), event.time_s)
                yield Label(f"{wearer} speaking", event.time_s, end_s, SPEAKING, wearer)


def _silences_s(recording: Recording, wearer: str) -> Floats:
    """When the wearer's badge fell silent for a second or more. Speech is not drawn across that."""
    own = (stream for stream in recording.streams if stream.wearer == wearer)
    stream = min(own, key=lambda stream: (stream.signal.kind != "voice", stream.inferred))
    period_s, last_s, silences_s = 1 / stream.signal.rate_hz, -np.inf, []
    for block in stream.blocks():
        time_s = np.append(last_s, block.time_s)
        silences_s += time_s[:-1][np.diff(time_s) > 1 + period_s].tolist()
        last_s = time_s[-1]
    return np.array([*silences_s, last_s]) + period_s
