"""What a hub recorded: one segment, or a folder of them. Each run of the hub is a recording."""

import logging
import math
from collections import defaultdict
from pathlib import Path

from recordings.arrivals import Regrouping
from recordings.recording import Hints, Move, Recorded, Recording
from recordings.segments.batch import Batch
from recordings.segments.run import HubRun
from recordings.segments.segment import is_segment, scan
from recordings.segments.streams import streams_of
from recordings.source import Source
from recordings.timeline import consecutive_joined
from turncue_base.errors import InputError

log = logging.getLogger(__name__)

_MOST_LOSSES_TOLD = 10


def matches(source: Source) -> bool:
    if source.path.is_dir():
        return bool(_segments(source))
    return source.suffix == ".mcap" or source.head.startswith(b"\x89MCAP")


def read(source: Source, hints: Hints) -> list[Recording]:
    openers: dict[str, list[tuple[Batch, Path]]] = defaultdict(list)
    unreadable = []
    for path in _segments(source):
        if first := next((part for part in scan(path) if isinstance(part, Batch)), None):
            openers[first.setup.token].append((first._replace(arrivals=[]), path))
        else:
            unreadable.append(path)
    if not openers:
        raise InputError(
            f"{source}: holds no whole chunk of a turncue recording. It is another program's MCAP file, "
            "or was cut at its very start. Give what a hub wrote with [record]."
        )
    for path in unreadable:
        log.warning("%s: holds no whole chunk, and is left out.", path)
    runs = []
    for token, segments in openers.items():
        segments.sort(key=lambda segment: segment[0].notes.sequence)
        paths = [path for _, path in segments]
        for path in (path for path in unreadable if f"-{token}-" in path.name):  # to be counted as a loss
            paths.insert(sum(other.name < path.name for other in paths), path)
        runs.append(HubRun(segments[0][0].setup, paths))
        if not hints.lists_losses:
            _tell_losses(source, runs[-1])
    runs.sort(key=lambda run: run.setup.started_unix_s)
    if not any(run.streams for run in runs):
        raise InputError(f"{source}: no badge had been heard when this recording ends. Give another.")
    return [_recording(run) for run in runs if run.streams]


def _segments(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.unpacked()]
    paths = (one.path for one in source.members() if not one.path.name.startswith("."))
    return [path for path in paths if path.suffix.lower() == ".mcap" and is_segment(path)]


def _tell_losses(source: Source, run: HubRun) -> None:
    for loss in run.losses[:_MOST_LOSSES_TOLD]:
        log.warning("%s: %s.", source, loss)
    if (untold := len(run.losses) - _MOST_LOSSES_TOLD) > 0:
        log.warning("%s: %d more stretches are lost. `turncue inspect` lists them.", source, untold)


def _recording(run: HubRun) -> Recording:
    return Recording(
        run.setup.name,
        consecutive_joined(streams_of(run)),
        groups=run.groups,
        moves=_moves(run.regroupings),
        started_unix_s=run.setup.started_unix_s,
        recorded=Recorded(
            run.steps,
            run.events,
            run.losses,
            run.models,
            run.skips,
            run.regroupings,
            run.setup.hub,
            run.setup.run,
        ),
    )


def _moves(regroupings: list[Regrouping]) -> dict[str, list[Move]]:
    moves: dict[str, list[Move]] = defaultdict(list)
    for time_s, groups, *_ in regroupings:
        for wearer, group in groups.items():
            if not moves[wearer] or moves[wearer][-1].group != group:
                moves[wearer].append(Move(time_s if moves[wearer] else -math.inf, group))
    return {wearer: own for wearer, own in moves.items() if len(own) > 1}
