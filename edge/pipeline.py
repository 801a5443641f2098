"""The core: arrivals in, scores and events out. It does no I/O and is handed the time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Bools, Floats, Ints, Signal
from recordings.arrivals import Opened, Samples, Step, join

from .card import TurnRules
from .events import Event
from .floor import Floor, Moment
from .front_ends.base import Hops
from .model import Model
from .switch import Switch
from .voice_sources import source_of
from .windows import Windows

if TYPE_CHECKING:
    from .utterances.judging import Judged

OUTCOME_PATIENCE_S = 5.0  # how long past its time an outcome waits for voice activity


class Scores(NamedTuple):
    """One model's scores, sorted by wearer and then time. `label` indexes the card's labels."""

    model: Model
    row: Ints
    time_s: Floats
    probability: Floats
    label: Ints
    fresh: Bools
    # For intentions: whether the hub believed that the wearer was speaking.
    muted: Bools


class Results(NamedTuple):
    scores: list[Scores]
    events: list[Event]
    # Only in a replay.
    utterances: Sequence["Judged"] = ()


class Activity(NamedTuple):
    """Whether wearers are speaking at each hop, by their best source. Sorted by wearer and then time."""

    row: Ints
    time_s: Floats
    speaking: Bools
    fresh: Bools


class _Task:
    def __init__(self, model: Model, group_of_row: Ints) -> None:
        self.model = model
        self.windows = Windows(model.card, group_of_row, model.quantisers)
        self.switch = Switch.of(model.card, len(group_of_row))


def group_numbers(groups: Mapping[str, str]) -> Ints:
    return np.unique(list(groups.values()), return_inverse=True)[1]


def by_channels(arrivals: Sequence[Samples]) -> dict[int, Samples]:
    batches = defaultdict(list)
    for samples in arrivals:
        batches[samples.values.shape[1]].append(samples)
    return {channels: join(alike) for channels, alike in batches.items()}


class Pipeline:
    def __init__(
        self,
        models: Sequence[Model],
        groups: Mapping[str, str],
        *,
        scores: bool = False,
        activity: bool = False,
    ) -> None:
        """`groups` gives each wearer's group. Their order gives them their rows."""
        self.wearers, self._groups, self._wants_scores = list(groups), dict(groups), scores
        self._row_of = {wearer: row for row, wearer in enumerate(groups)}
        group_of_row = group_numbers(groups)
        tasks = {model.card.task: _Task(model, group_of_row) for model in models}
        if len(tasks) < len(models):
            names = ", ".join(model.card.name for model in models)
            raise InputError(f"{names}: two of these models have the same task. Give one for each task.")
        self._speaking, self._intention = tasks.get("speaking"), tasks.get("intention")
        card = self._intention and self._intention.model.card
        rules, horizon_s = (card.turns, card.horizon_s) if card else (TurnRules(), 0.0)
        self._floor = Floor(group_of_row, rules, horizon_s, with_history=bool(card))
        self._outcome_after_s = horizon_s + rules.shortest_turn_s
        self._voice_switch = Switch(len(groups), 0.5, 0.5)
        self._simulated: list[dict[int, bool]] = [{} for _ in groups]
        self._awaiting_outcome: list[tuple[Event, Moment | None]] = []
        self.numbers = count(1)
        self._activity: list[Activity] | None = [] if activity else None

    def advance(self, step: Step) -> Results:
        results = Results([], [])
        waiting: list[Samples] = []
        for arrival in step.arrivals:
            if isinstance(arrival, Samples):
                waiting.append(arrival)
            else:
                self._score(waiting, results)
                waiting = []
                self._open(arrival)
        self._score(waiting, results)
        self._resolve(step.now_s, results)
        results.events.sort(key=lambda event: event.time_s)
        return results

    def finish(self) -> Results:
        """No more will come, so the open intentions get their outcomes."""
        return self.advance(Step([], np.inf))

    def take_activity(self) -> list[Activity]:
        """All since the last call, if the pipeline was asked to keep it."""
        if not self._activity:
            return []
        taken, self._activity = self._activity, []
        return taken

    def _open(self, opened: Opened) -> None:
        """Inside the pipeline, the streams below `len(wearers)` are the wearers' inferred voice activity."""
        row = self._row_of[opened.wearer]
        self._simulated[row][opened.stream] = opened.simulated
        streams = [opened._replace(stream=opened.stream + len(self.wearers))]
        if speaking := self._speaking:
            speaking.windows.open(streams[0], row)
            if opened.inferred:  # the model's own decisions take the place of recorded ones
                return
            reads_it = any(spec.kind == opened.signal.kind for spec in speaking.model.card.inputs)
            if self._intention and reads_it and speaking.windows.reads(row):
                voice = Signal("voice", ("voice",), "", 1 / speaking.model.card.hop_s)
                streams.append(Opened(row, opened.wearer, voice, opened.simulated, inferred=True))
        for stream in streams:
            self._floor.feed.open(stream, row)
            if self._intention:
                self._intention.windows.open(stream, row)

    def _score(self, arrivals: list[Samples], results: Results) -> None:
        if not arrivals:
            return
        samples = {
            channels: batch._replace(stream=batch.stream + len(self.wearers))
            for channels, batch in by_channels(arrivals).items()
        }
        if self._speaking and (inferred := self._infer_speaking(self._speaking, samples, results)):
            samples[1] = join([samples[1], inferred]) if 1 in samples else inferred
        if 1 in samples:
            self._follow_voices(samples[1], results)
        if self._intention:
            self._infer_intentions(self._intention, samples, results)
            self._resolve(-np.inf, results)

    def _infer_speaking(self, task: _Task, samples: dict[int, Samples], results: Results) -> Samples | None:
        batch = task.windows.push(samples)
        if batch is None:
            return None
        hops, probability = batch.hops, task.model.predict(batch.tensors)
        speaking, flips = task.switch.push(hops.row, probability, batch.fresh)
        for hop in flips:
            voice = self._floor.feed.sources.get(int(hops.row[hop]))
            if voice is None or voice.inferred:
                results.events.append(self._speaking_event(hops, hop, speaking, probability, task.model.name))
        if self._activity is not None:
            sensed = [row for row, voice in self._floor.feed.sources.items() if not voice.inferred]
            own = ~np.isin(hops.row, sensed)
            self._activity.append(Activity(hops.row[own], hops.time_s[own], speaking[own], batch.fresh[own]))
        if self._wants_scores:
            label, muted = np.zeros(len(speaking), int), np.zeros(len(speaking), bool)
            results.scores.append(
                Scores(task.model, hops.row, hops.time_s, probability, label, batch.fresh, muted)
            )
        if not self._intention:
            return None
        return Samples(
            hops.row, hops.index, hops.time_s, hops.arrival_s, speaking[:, None].astype(np.float32)
        )

    def _follow_voices(self, samples: Samples, results: Results) -> None:
        framed = self._floor.feed.push(samples)
        if framed is None:
            return
        hops, activity = framed.hops, self._floor.feed.frames.items[framed.position, 0].astype(float)
        speaking, flips = self._voice_switch.push(hops.row, activity, framed.fresh)
        if self._activity is not None:
            own = ~(hops.inferred & bool(self._speaking))
            self._activity.append(Activity(hops.row[own], hops.time_s[own], speaking[own], framed.fresh[own]))
        sources = self._floor.feed.sources
        results.events.extend(
            self._speaking_event(hops, hop, speaking, activity, source_of(sources[hops.row[hop]]))
            for hop in flips
            if not (hops.inferred[hop] and self._speaking)
        )

    def _infer_intentions(self, task: _Task, samples: dict[int, Samples], results: Results) -> None:
        batch = task.windows.push(samples)
        if batch is None:
            return
        card, hops, probability = task.model.card, batch.hops, task.model.predict(batch.tensors)
        position, age_s = self._floor.look_up(hops)
        muted = self._floor.is_speaking(position, age_s)
        fired = fire(task.switch, hops.row, probability, batch.fresh, muted)
        if self._wants_scores:
            label = self._floor.held_a_turn(position, age_s).astype(int)
            results.scores.append(
                Scores(task.model, hops.row, hops.time_s, probability, label, batch.fresh, muted)
            )
        if not fired:
            return
        continues = self._floor.held_a_turn(position[fired], age_s[fired]).tolist()
        for hop, held in zip(fired, continues, strict=True):
            event = self._event(hops, hop, "intention", card.labels[held], probability[hop], task.model.name)
            used = (spec for spec, present in zip(card.inputs, batch.present[hop], strict=True) if present)
            event.horizon_s, event.evidence = card.horizon_s, tuple(dict.fromkeys(s.evidence for s in used))
            results.events.append(event)
            moment = self._floor.moment(int(hops.row[hop]), int(position[hop]), float(age_s[hop]))
            self._awaiting_outcome.append((event, moment))

    def _resolve(self, now_s: float, results: Results) -> None:
        still_open = []
        for intention, moment in self._awaiting_outcome:
            due_s = intention.time_s + self._outcome_after_s
            if moment:
                label = self._floor.outcome(moment, final=now_s > due_s + OUTCOME_PATIENCE_S)
            else:
                label = "unknown" if now_s >= due_s else None
            if label is None:
                still_open.append((intention, moment))
                continue
            changes = {"number": next(self.numbers), "task": "outcome", "label": label, "time_s": due_s}
            cleared = {"probability": 1.0, "horizon_s": None, "evidence": None}
            outcome = msgspec.structs.replace(intention, intention=intention.number, **changes, **cleared)
            results.events.append(outcome)
        self._awaiting_outcome = still_open

    def _speaking_event(
        self, hops: Hops, hop: int, speaking: Bools, probability: Floats, model: str
    ) -> Event:
        if speaking[hop]:
            return self._event(hops, hop, "speaking", "speaking", probability[hop], model)
        return self._event(hops, hop, "speaking", "not_speaking", 1 - probability[hop], model)

    def _event(self, hops: Hops, hop: int, task: str, label: str, probability: float, model: str) -> Event:
        row = hops.row[hop]
        wearer, simulated = self.wearers[row], any(self._simulated[row].values())
        return Event(
            next(self.numbers),
            wearer,
            self._groups[wearer],
            task,
            label,
            round(float(probability), 4),
            float(hops.time_s[hop]),
            model,
            simulated,
        )


def fire(switch: Switch, row: Ints, probability: Floats, fresh: Bools, muted: Bools) -> list[int]:
    """The hops at which intentions fire. None does while its wearer is believed to be speaking."""
    on, flips = switch.push(row, np.where(muted, -1, probability), fresh)
    return [hop for hop in flips if on[hop]]
