"""What one row of a manifest takes from its file, and gives each wearer."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from recordings.labels.annotations import Annotations, is_speech
from recordings.manifest_rows import Row, listed
from recordings.recording import Label, Move, Part, Recording, Stream
from recordings.tables.rows import folded
from recordings.timeline import Bookmarks, end_of
from recordings.voice import SPEAKING, VOICE, check_length
from turncue_base.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class Share:
    """What one row gives one wearer, on the timeline."""

    row: Row
    part: Part
    streams: list[Stream]
    labels: list[Label]
    # The same streams and labels, uncut and in the file's own time.
    in_file: Recording
    # Where the row marks speech, the time up to which it does.
    speech_end_s: float | None = None
    simulated: bool = False
    # Each group that the row puts them in, from the start of its part.
    moves: list[Move] = field(default_factory=list)
    dependent_tiers: tuple[str, ...] = ()
    empty_tiers: dict[str, str] = field(default_factory=dict)


def listing(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(repr, distinct[:20])) + (", ..." if len(distinct) > 20 else "")


def _is_label_file(file: Recording) -> bool:
    """Any streams that it has are only the voice activity that its labels mark."""
    return not file.streams or (bool(file.labels) and all(one.signal == VOICE for one in file.streams))


def shares_of(row: Row, file: Recording, bookmarks: Bookmarks) -> list[Share]:
    cells, placement = row.cells, row.placement
    if file.is_transcript and not row.label_map:
        spoken = (label for label in file.labels if label.wearer and is_speech(label.text))
        file = replace(file, labels=[label._replace(text=SPEAKING) for label in spoken])
    only_labels = _is_label_file(file)
    annotated = only_labels or bool(file.labels and (row.label_map or cells["tier"]))
    streams = _own_streams(row, file) if not only_labels else []
    labels = _own_labels(row, file) if annotated else file.labels
    wearers = [stream.wearer for stream in streams] or [label.wearer for label in labels]
    if annotated and file.labels and not labels:
        logger.warning("%s: its tier is empty, which is taken to mean that nothing happened.", row.place)
    elif annotated:
        labels = _mapped(row, labels)
    shares, last_s = [], max((label.end_s for label in file.labels), default=0.0)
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
            audio_file=str(row.path) if any(one.signal.kind == "audio" for one in streams) else "",
        )
        own = [label for label in labels if label.wearer == wearer]
        if streams and (annotated or len(set(wearers)) == 1):
            own = [label._replace(wearer=wearer) for label in labels]
        theirs = [stream for stream in streams if stream.wearer == wearer]
        placed = [placement.stream(stream, bookmarks) for stream in theirs]
        in_file = Recording(file.name.removeprefix(str(row.path)), theirs, own)
        share = Share(row, part, placed, placement.labels(own), in_file)
        share.moves = placement.moves(_moves_in(file, row, wearer))
        share.dependent_tiers = () if cells["tier"] else file.dependent_tiers
        share.empty_tiers = {} if cells["tier"] or cells["wearer"] else file.empty_tiers
        if annotated and (SPEAKING in row.label_map.values() or _marks_speech(own)):
            share.part = replace(part, marks_speech=True)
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


def _marks_speech(labels: list[Label]) -> bool:
    texts = {label.text for label in labels}
    return SPEAKING in texts and (len(texts) == 1 or not Annotations.of(labels).says_speaking_as_a_word())


def _moves_in(file: Recording, row: Row, wearer: str) -> list[Move]:
    """In the file's own time. The row's `group` comes before what the file says."""
    called = (row.cells["tier"] or wearer).casefold()
    known_as = next(
        (name for name in (wearer, *file.groups) if name in file.groups and name.casefold() == called), ""
    )
    if not row.cells["group"] and known_as in file.moves:
        return file.moves[known_as]
    group = row.cells["group"] or file.groups.get(known_as)
    return [Move(-math.inf, group)] if group else []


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
            raise InputError(f"{row.path} has no {wanted!r}. Set `tier` to one of {listing(file.wearers)}.")
    return [replace(stream, wearer=wearer or stream.wearer) for stream in streams]


def _own_labels(row: Row, file: Recording) -> list[Label]:
    """The row's annotations, each with its wearer."""
    wearer, tier = row.cells["wearer"], row.cells["tier"]
    tiers = [label.tier for label in file.labels]
    labels = file.labels
    owners = {(label.tier, label.wearer) for label in labels}
    several = len(owners) > 1
    # The markers in a signal file are all its wearer's.
    empty = {name.casefold() for name in file.empty_tiers}
    marked = {name.casefold() for owner in owners for name in owner}
    if tier or (wearer and (several or wearer.casefold() in empty - marked) and _is_label_file(file)):
        known = marked | (empty if labels else set())
        names = [tier or wearer] if not tier or tier.casefold() in known else listed(tier)
        for name in names:
            if name.casefold() not in known:
                raise InputError(
                    f"{row.path} has no annotations of {name!r}. Set `tier` to one of {listing(tiers)}."
                )
        wanted = {name.casefold() for name in names}
        # A tier's own name comes before the person that tiers are marked with.
        named_by = (
            "tier" if wanted <= {name.casefold() for name in tiers} | empty - marked and tier else "wearer"
        )
        labels = [
            label for label in labels if wanted & {label.tier.casefold(), getattr(label, named_by).casefold()}
        ]
    stem = row.path.stem
    return [
        label
        if label.wearer and wearer in ("", label.wearer)
        else label._replace(wearer=wearer or (label.tier if several else stem))
        for label in labels
    ]


def _mapped(row: Row, labels: Sequence[Label]) -> list[Label]:
    """Labels under their meanings. Those that a `label_map` gives none are dropped."""
    if not row.label_map:
        respelt = {text for text in {label.text for label in labels} - {SPEAKING} if folded(text) == SPEAKING}
        return [label._replace(text=SPEAKING) if label.text in respelt else label for label in labels]
    anything = row.label_map.get("*", "")
    meant = [label._replace(text=row.label_map.get(label.text.casefold(), anything)) for label in labels]
    if not any(label.text for label in meant):
        raise InputError(
            f"`label_map` matches no annotation in {row.path}. Map some of these: "
            f"{listing([label.text for label in labels])}."
        )
    return [label for label in meant if label.text]
