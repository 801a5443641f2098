"""One signal that a manifest gives to two people, which would put one person on both sides of a split.

People may share a file by channel, by time, by speaker or by recording. Channels are told apart by their
samples, since a row has many ways to name one.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from recordings.manifest_shares import Share
from recordings.recording import Stream
from recordings.source import reading
from recordings.timeline import end_of
from recordings.voice import SPEAKING
from turncue_base.errors import InputError

# Turns overlap in a room's audio, and the rows of a badge that changed hands may be rounded.
_LONGEST_CROSSTALK_S, _LONGEST_HANDOVER_S = 10.0, 1.0


@dataclass
class _Use:
    """`beside` is all that its wearer has in that recording."""

    share: Share
    beside: list[Share]

    @cached_property
    def cues(self) -> set[Hashable]:
        """The wearer's labels and other signals, by which their speech is picked out of a room's audio."""
        marks = {_marks_of(share) for share in self.beside if share.part.annotated}
        streams = [stream for share in self.beside for stream in share.in_file.streams]
        return marks | {tuple(_channels_of(stream)) for stream in streams if stream.signal.kind != "audio"}


def check_no_duplicates(recordings: list[list[Share]]) -> None:
    by_size: dict[int, list[_Use]] = defaultdict(list)
    for shares in recordings:
        by_wearer: dict[str, list[Share]] = defaultdict(list)
        # A file's name names nobody, which is a fault of its own.
        for share in (share for share in shares if not share.part.wearer_is_file_name):
            by_wearer[share.part.wearer].append(share)
            by_size[share.row.path.stat().st_size].append(_Use(share, by_wearer[share.part.wearer]))
    content_of = cache(_content_of)
    for alike in filter(_are_of_several, by_size.values()):
        by_file: dict[Hashable, list[_Use]] = defaultdict(list)
        copied = len({use.share.row.path for use in alike}) > 1
        for use in alike:
            by_file[content_of(use.share.row.path) if copied else None].append(use)
        for uses in filter(_are_of_several, by_file.values()):
            _check_file(uses)


def _are_of_several(uses: list[_Use]) -> bool:
    """One row that takes everyone in a file lists nothing twice."""
    wearers, rows = {use.share.part.wearer for use in uses}, {use.share.row.place for use in uses}
    return len(wearers) > 1 and len(rows) > 1


def _content_of(path: Path) -> Hashable:
    if path.is_dir():
        return path.resolve()
    with reading(path, "a file"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _check_file(uses: list[_Use]) -> None:
    # Each use of a channel or a speaker, with its end in the file's own time.
    earlier: dict[Hashable, list[tuple[_Use, float]]] = defaultdict(list)
    channels_of, own_end_s = cache(_channels_of), cache(end_of)
    for use in sorted(uses, key=lambda use: use.share.row.placement.start_s):
        placement, taken = use.share.row.placement, use.share.in_file
        is_cut = placement.end_s < math.inf
        # People who follow one script share its voice activity, and have their own sensors.
        sensed = any(one.signal.kind != "voice" for share in use.beside for one in share.in_file.streams)
        signals: list[tuple[Hashable, str, float]] = [
            (channel, stream.signal.kind, placement.end_s if is_cut else own_end_s(stream))
            for stream in taken.streams
            if not (sensed and stream.signal.kind == "voice")
            for channel in channels_of(stream)
        ]
        ends_s = [label.end_s for label in taken.labels if label.text == SPEAKING]
        if ends_s and not (sensed or taken.streams):
            signals.append((_marks_of(use.share), "voice", min(placement.end_s, max(ends_s))))
        for signal, kind, end_s in signals:
            ongoing = [(other, until_s) for other, until_s in earlier[signal] if until_s > placement.start_s]
            for other, until_s in ongoing:
                _check_pair(kind, other, until_s, use, end_s)
            earlier[signal] = [*ongoing, (use, end_s)]


def _channels_of(stream: Stream) -> list[bytes]:
    """A digest of each, from the first block in which any varies. Flat ones are alike for everybody."""
    for _, _, values in stream.blocks():
        if varied := [one for one in values.T if one.min() < one.max()]:
            return [hashlib.sha256(one.tobytes()).digest() for one in varied]
    return []


def _marks_of(share: Share) -> Hashable:
    taken = share.in_file
    return taken.name, tuple((label.tier, label.start_s, label.end_s) for label in taken.labels)


def _check_pair(kind: str, first: _Use, first_end_s: float, second: _Use, second_end_s: float) -> None:
    """`second` starts no earlier than `first`."""
    one, other = first.share, second.share
    if one.part.wearer == other.part.wearer or one.row is other.row:
        return
    start_s, end_s = other.row.placement.start_s, min(first_end_s, second_end_s)
    shorter_s, longer_s = sorted((first_end_s - one.row.placement.start_s, second_end_s - start_s))
    if kind != "audio":
        allowed_s = min(shorter_s / 2, _LONGEST_HANDOVER_S)
    else:
        allowed_s = min(longer_s / 2, _LONGEST_CROSSTALK_S)
    if end_s - start_s <= max(allowed_s, 0):
        return
    is_room = kind == "audio" and not (one.part.label and other.part.label)
    if is_room and first.cues - second.cues and second.cues - first.cues:
        return
    raise InputError(
        f"{other.row.place}: it gives {other.part.wearer!r} the {kind} that {one.row.place} gives "
        f"{one.part.wearer!r} ({start_s:g} to {end_s:g} s of {one.row.cells['path']}), so one person could "
        "be both trained and tested on. Use one name for them, or give each their own `columns`, `tier`, or "
        "`start_s` and `end_s`."
    )
