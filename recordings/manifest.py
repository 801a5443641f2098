"""A manifest's files, put together into recordings."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from recordings.files import NO_HINTS, read_source, source_at
from recordings.formats import hub_recording
from recordings.manifest_duplicates import check_no_duplicates
from recordings.manifest_offsets import check_started_together, placed_as_in_elan, placed_by_clocks, start_of
from recordings.manifest_rows import Row, is_manifest, read_rows, row_for
from recordings.manifest_shares import Share, listing, shares_of
from recordings.recording import Hints, Move, Recording, Stream
from recordings.source import Source
from recordings.tables.rows import folded
from recordings.timeline import Bookmarks, chained, end_of, joined
from recordings.voice import SPEAKING, voice_stream
from turncue_base.errors import InputError

# Each run of a hub has its own time, and its own goings-on.
_OF_ONE_RUN = ("label", "text", "start_s", "end_s")
_ROUNDING_S = 1e-3


def read_manifest(
    path: Path | str, hints: Hints = NO_HINTS, *, distinct_people: bool = False
) -> list[Recording]:
    """A recording for each `recording` value, and for each row that has none.

    What a hub recorded says itself who wore what, so it needs no manifest. With `distinct_people`, no signal
    may be listed under two names.
    """
    source = source_at(path)
    if source.path.is_dir() and not hub_recording.matches(source):
        raise InputError(f"{path}: holds no recording by a hub. List its files in a manifest, and give that.")
    rows = [row_for(source.path, hints)] if hub_recording.matches(source) else read_rows(source, hints)
    open_file = lru_cache(maxsize=64)(_open_file)
    bookmarks = Bookmarks()
    shares: dict[str, list[Share]] = {}
    taken = Counter({row.cells["recording"] for row in rows})
    spellings = {folded(row.cells["wearer"]): row.cells["wearer"] for row in rows}
    starts = []

    def files_of(row: Row) -> list[Recording]:
        with _blaming(row):
            return _meant_by(row, open_file(row.path, row.hints))

    for row in placed_as_in_elan(placed_by_clocks(rows, files_of), open_file):
        with _blaming(row):
            found, shared = open_file(row.path, row.hints), row.cells["recording"]
            for file in _meant_by(row, found):
                alone = row.cells["path"] + (f"#{file.name}" if len(found) > 1 else "")
                shares.setdefault(shared or unique_name(alone, taken), []).extend(
                    _identified(share, file, spellings)
                    for share in shares_of(row, _at_nominal_rate(row, file), bookmarks)
                )
                if start := start_of(row, file):
                    starts.append(start)
    check_started_together(rows, starts)
    if distinct_people:
        check_no_duplicates(list(shares.values()))
    return [_recording(name, members) for name, members in shares.items()]


def _identified(share: Share, file: Recording, spellings: dict[str, str]) -> Share:
    """A person whom files name gets one spelling in the whole manifest."""
    wearer, path = share.part.wearer, share.row.path
    in_file = file.recorded or any(label.wearer == wearer for label in file.labels)
    if not (share.row.cells["wearer"] or in_file) and wearer in (path.stem, Source(path).stem):
        share.part = replace(share.part, wearer_is_file_name=True)
    elif (name := spellings.setdefault(folded(wearer), wearer)) != wearer:
        share.part = replace(share.part, wearer=name)
        share.streams = [replace(stream, wearer=name) for stream in share.streams]
        share.labels = [label._replace(wearer=name) for label in share.labels]
    return share


@contextmanager
def _blaming(row: Row) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{row.place}: {str(error).removeprefix(f'{row.place}: ')}") from error


def unique_name(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return name if taken[name] == 1 else unique_name(f"{name}#{taken[name]}", taken)


def _open_file(path: Path, hints: Hints) -> list[Recording]:
    source = source_at(path)
    if is_manifest(source):
        raise InputError(f"{path} is itself a manifest. List its files here instead.")
    return read_source(source, hints)


def _meant_by(row: Row, found: list[Recording]) -> list[Recording]:
    """Of the recordings in the row's file or folder."""
    name, wearer = row.cells["recording"], (row.cells["tier"] or row.cells["wearer"]).casefold()
    if named := [file for file in found if file.name == name]:
        return named[:1]
    is_hubs = any(file.recorded for file in found)
    if wearer and len(found) > 1:
        theirs = [file for file in found if wearer in map(str.casefold, file.wearers)]
        found = theirs or (found[:1] if is_hubs else found)
    names = listing([file.name for file in found])
    if name and len(found) > 1:
        raise InputError(
            f"the file holds several recordings, and none is {name!r}. Set `recording` to one of {names}."
        )
    if is_hubs and len(found) > 1 and (of_one := [column for column in _OF_ONE_RUN if row.cells[column]]):
        raise InputError(
            f"{row.path} holds {len(found)} runs of a hub, and `{of_one[0]}` can be true of only one. "
            f"Set `recording` to one of {names}, with a row for each run that you want."
        )
    return found


def _at_nominal_rate(row: Row, file: Recording) -> Recording:
    if (rate_hz := row.nominal_rate_hz) is None:
        return file
    streams = [replace(one, signal=structs.replace(one.signal, rate_hz=rate_hz)) for one in file.streams]
    return replace(file, streams=streams)


def _recording(name: str, shares: list[Share]) -> Recording:
    recording = Recording(name)
    by_wearer: dict[str, list[Share]] = {}
    for share in shares:
        by_wearer.setdefault(share.part.wearer, []).append(share)
    for wearer, own in by_wearer.items():
        if moves := _moves(own):
            recording.groups[wearer] = moves[-1].group
        if len(moves) > 1:
            recording.moves[wearer] = moves
        streams = _streams(own)
        has_voice = any(stream.signal.kind == "voice" and not stream.inferred for stream in streams)
        recording.streams += streams if has_voice else streams + _voice(own)
    recording.labels = [label for share in shares for label in share.labels]
    recording.parts = [share.part for share in shares]
    recording.dependent_tiers = tuple({tier: None for share in shares for tier in share.dependent_tiers})
    recording.empty_tiers = {tier: name for share in shares for tier, name in share.empty_tiers.items()}
    return recording


def _moves(shares: list[Share]) -> list[Move]:
    """One wearer's groups in turn. Rows may give them different groups at different times."""
    stays = []
    for share in shares:
        ends_s = [*(move.time_s for move in share.moves[1:]), None]
        stays += [(move, end_s, share) for move, end_s in zip(share.moves, ends_s, strict=False)]
    moves: list[Move] = []
    in_group: list[tuple[float | None, Share]] = []
    for move, end_s, share in sorted(stays, key=lambda stay: stay[0].time_s):
        if not moves or move.group != moves[-1].group:
            if any(
                (_last_s(by) if until_s is None else until_s) > move.time_s + _ROUNDING_S
                for until_s, by in in_group
            ):
                raise InputError(
                    f"{share.row.place}: {share.part.wearer} is already in group {moves[-1].group!r}. "
                    "Give each wearer one group at a time. Part the rows by `start_s` and `end_s`, or use "
                    "another `recording`."
                )
            moves.append(move if moves else Move(-math.inf, move.group))
            in_group = []
        in_group.append((end_s, share))
    return moves


def _last_s(share: Share) -> float:
    """Up to when the row holds anything."""
    if share.part.end_s < math.inf:
        return share.part.end_s
    ends_s = [*map(Stream.last_s, share.streams), *(label.end_s for label in share.labels)]
    return max(ends_s, default=math.inf)


def _streams(shares: list[Share]) -> list[Stream]:
    """One wearer's streams. Rows that hold one signal at different times make one stream."""
    in_order = sorted(shares, key=lambda share: share.part.start_s)
    stretches = ((share, stream) for share in in_order for stream in share.streams)
    chains = chained(stretches, lambda earlier, later: _continues(*earlier, *later))
    return [joined([stream for _, stream in chain]) for chain in chains]


def _continues(earlier: Share, before: Stream, later: Share, stream: Stream) -> bool:
    start_s = later.part.start_s
    alike = (before.signal, before.inferred) == (stream.signal, stream.inferred)
    if not alike or start_s <= earlier.part.start_s:
        return False
    if earlier.part.end_s > start_s and end_of(before) - 0.5 / before.signal.rate_hz > start_s:
        return False
    # The earlier row's label stops where the next file begins.
    earlier.part = replace(earlier.part, end_s=min(earlier.part.end_s, start_s))
    return True


def _voice(shares: list[Share]) -> list[Stream]:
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
