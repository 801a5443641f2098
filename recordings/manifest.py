"""A manifest's files, put together into recordings."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from firmware_protocol.errors import InputError
from recordings.files import NO_HINTS, read_source, source_at
from recordings.manifest_rows import Row, is_manifest, listed, read_rows
from recordings.recording import Hints, Label, Part, Recording, Stream
from recordings.timeline import end_of, joined
from recordings.voice import SPEAKING, VOICE, check_length, voice_stream

logger = logging.getLogger(__name__)


@dataclass
class _Share:
    """What one row gives one wearer, on the timeline."""

    row: Row
    part: Part
    streams: list[Stream]
    labels: list[Label]
    # Where the row marks speech, the time up to which it does.
    speech_end_s: float | None = None
    simulated: bool = False
    group: str = ""


def read_manifest(path: Path | str, hints: Hints = NO_HINTS) -> list[Recording]:
    """A recording for each `recording` value, and for each row that has none."""
    rows = read_rows(source_at(path), hints)
    open_file = lru_cache(maxsize=64)(_open_file)
    shares: dict[str, list[_Share]] = {}
    taken = Counter({row.cells["recording"] for row in rows})
    for row in rows:
        try:
            found, shared = open_file(row.path, row.hints), row.cells["recording"]
            for file in [_only(found, shared)] if shared and len(found) > 1 else found:
                alone = row.cells["path"] + (f"#{file.name}" if len(found) > 1 else "")
                shares.setdefault(shared or _unique(alone, taken), []).extend(_shares(row, file))
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error
    return [_recording(name, members) for name, members in shares.items()]


def _unique(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return name if taken[name] == 1 else _unique(f"{name}#{taken[name]}", taken)


def _open_file(path: Path, hints: Hints) -> list[Recording]:
    source = source_at(path)
    if is_manifest(source):
        raise InputError(f"{path} is itself a manifest. List its files here instead.")
    return read_source(source, hints)


def _only(found: list[Recording], name: str) -> Recording:
    for file in found:
        if file.name == name:
            return file
    raise InputError(
        f"the file holds several recordings, and none is {name!r}. Set `recording` to one of "
        f"{_some([file.name for file in found])}."
    )


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(repr, distinct[:20])) + (", ..." if len(distinct) > 20 else "")


def _is_label_file(file: Recording) -> bool:
    """Any streams that it has are only the voice activity that its labels mark."""
    return not file.streams or (bool(file.labels) and all(one.signal == VOICE for one in file.streams))


def _shares(row: Row, file: Recording) -> list[_Share]:
    cells, placement = row.cells, row.placement
    only_labels = _is_label_file(file)
    annotated = only_labels or bool(file.labels and (row.label_map or cells["tier"]))
    streams = _own_streams(row, file) if not only_labels else []
    labels = _own_labels(row, file) if annotated else file.labels
    wearers = [stream.wearer for stream in streams] or [label.wearer for label in labels]
    if annotated and file.labels and not labels:
        logger.warning("%s: its tier is empty, which is taken to mean that nothing happened.", row.place)
    elif annotated:
        labels = _mapped(row, labels)
    shares = []
    for wearer in dict.fromkeys(wearers or [cells["wearer"] or row.path.stem]):
        part = Part(
            wearer,
            placement.time(placement.start_s),
            placement.time(placement.end_s),
            cells["label"],
            annotated,
            cells["split"],
            cells["text"],
            cells["language"],
            row.categories,
        )
        own = [label for label in labels if label.wearer == wearer]
        if streams and (annotated or len(set(wearers)) == 1):
            own = [label._replace(wearer=wearer) for label in labels]
        placed = [placement.stream(stream) for stream in streams if stream.wearer == wearer]
        share = _Share(row, part, placed, placement.labels(own))
        share.group = cells["group"] or file.groups.get(wearer, "")
        if annotated and (SPEAKING in row.label_map.values() or any(label.text == SPEAKING for label in own)):
            share.part = replace(part, marks_speech=True)
            last_s = max(label.end_s for label in file.labels)
            share.speech_end_s = placement.time(placement.end_s if cells["end_s"] else last_s)
            if share.speech_end_s < part.start_s:
                raise _empty_crop(row, last_s)
            check_length(row.path, share.speech_end_s - part.start_s)
            share.simulated = any(stream.simulated for stream in file.streams)
        shares.append(share)
    placed = [stream for share in shares for stream in share.streams]
    if placement.start_s and placed and not any(next(stream.blocks(), None) for stream in placed):
        raise _empty_crop(row, max(map(end_of, streams)))
    return shares


def _empty_crop(row: Row, last_s: float) -> InputError:
    return InputError(
        f"`start_s` {row.placement.start_s:g} lies outside the recording: {row.path} holds nothing in that "
        f"part, and ends at {last_s:g} s. Correct `start_s` and `end_s`."
    )


def _own_streams(row: Row, file: Recording) -> list[Stream]:
    """The row's streams, under its wearer's name. Of a file with several people, it picks one."""
    wearer, streams = row.cells["wearer"], file.streams
    wanted = row.cells["tier"] or wearer
    # A hub knew who wore what, so the last wearer left after an erase never passes for another.
    if wanted and (len(file.wearers) > 1 or file.recorded):
        streams = [stream for stream in streams if stream.wearer.casefold() == wanted.casefold()]
        if not streams:
            raise InputError(f"{row.path} has no {wanted!r}. Set `tier` to one of {_some(file.wearers)}.")
    return [replace(stream, wearer=wearer or stream.wearer) for stream in streams]


def _own_labels(row: Row, file: Recording) -> list[Label]:
    """The row's annotations, each with its wearer."""
    wearer, tier = row.cells["wearer"], row.cells["tier"]
    tiers = [label.tier for label in file.labels]
    labels = file.labels
    several = len({(label.tier, label.wearer) for label in labels}) > 1
    # The markers in a signal file are all its wearer's.
    empty = {name.casefold() for name in file.empty_tiers}
    marked = {name.casefold() for label in labels for name in (label.tier, label.wearer)}
    if tier or (wearer and (several or wearer.casefold() in empty - marked) and _is_label_file(file)):
        known = marked | (empty if labels else set())
        names = [tier or wearer] if not tier or tier.casefold() in known else listed(tier)
        for name in names:
            if name.casefold() not in known:
                raise InputError(
                    f"{row.path} has no annotations of {name!r}. Set `tier` to one of {_some(tiers)}."
                )
        wanted = {name.casefold() for name in names}
        # A tier's own name comes before the person that tiers are marked with.
        field = (
            "tier" if wanted <= {name.casefold() for name in tiers} | empty - marked and tier else "wearer"
        )
        labels = [
            label for label in labels if wanted & {label.tier.casefold(), getattr(label, field).casefold()}
        ]
    return [
        label._replace(wearer=wearer or label.wearer or (label.tier if several else row.path.stem))
        for label in labels
    ]


def _mapped(row: Row, labels: list[Label]) -> list[Label]:
    """Labels under their meanings. Those that a `label_map` gives none are dropped."""
    if not row.label_map:
        return [
            label._replace(text=SPEAKING) if label.text.casefold() == SPEAKING else label for label in labels
        ]
    anything = row.label_map.get("*", "")
    meant = [label._replace(text=row.label_map.get(label.text.casefold(), anything)) for label in labels]
    if not any(label.text for label in meant):
        raise InputError(
            f"`label_map` matches no annotation in {row.path}. Map some of these: "
            f"{_some([label.text for label in labels])}."
        )
    return [label for label in meant if label.text]


def _recording(name: str, shares: list[_Share]) -> Recording:
    recording = Recording(name)
    by_wearer: dict[str, list[_Share]] = {}
    for share in shares:
        wearer, group = share.part.wearer, share.group
        by_wearer.setdefault(wearer, []).append(share)
        if group and recording.groups.setdefault(wearer, group) != group:
            raise InputError(
                f"{share.row.place}: {wearer} is already in group {recording.groups[wearer]!r}. "
                "Give each wearer one group in a recording, or use another `recording`."
            )
    for own in by_wearer.values():
        streams = _streams(own)
        has_voice = any(stream.signal.kind == "voice" and not stream.inferred for stream in streams)
        recording.streams += streams if has_voice else streams + _voice(own)
    recording.labels = [label for share in shares for label in share.labels]
    recording.parts = [share.part for share in shares]
    return recording


def _streams(shares: list[_Share]) -> list[Stream]:
    """One wearer's streams. Rows that hold one signal at different times make one stream."""
    runs: list[list[tuple[_Share, Stream]]] = []
    for share in sorted(shares, key=lambda share: share.part.start_s):
        for stream in share.streams:
            run = next((run for run in runs if _continues(*run[-1], share, stream)), None)
            if run is None:
                runs.append(run := [])
            run.append((share, stream))
    return [joined([stream for _, stream in run]) for run in runs]


def _continues(earlier: _Share, before: Stream, later: _Share, stream: Stream) -> bool:
    start_s = later.part.start_s
    if (before.signal, before.inferred) != (
        stream.signal,
        stream.inferred,
    ) or start_s <= earlier.part.start_s:
        return False
    if earlier.part.end_s > start_s and end_of(before) - 0.5 / before.signal.rate_hz > start_s:
        return False
    # The earlier row's label stops where the next file begins.
    earlier.part = replace(earlier.part, end_s=min(earlier.part.end_s, start_s))
    return True


def _voice(shares: list[_Share]) -> list[Stream]:
    """One wearer's voice activity over the stretches in which their speech is annotated."""
    stretches: list[list[float]] = []
    marked = sorted((s.part.start_s, s.speech_end_s) for s in shares if s.speech_end_s is not None)
    for start_s, end_s in marked:
        if stretches and start_s <= stretches[-1][1]:
            stretches[-1][1] = max(end_s, stretches[-1][1])
        else:
            stretches.append([start_s, end_s])
    if not stretches:
        return []
    spoken = [
        (mark.start_s, mark.end_s) for share in shares for mark in share.labels if mark.text == SPEAKING
    ]
    voice = joined(
        [voice_stream(spoken, shares[0].part.wearer, end_s, start_s) for start_s, end_s in stretches]
    )
    return [replace(voice, simulated=any(share.simulated for share in shares))]
