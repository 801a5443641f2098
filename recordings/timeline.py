"""Placing a file's streams and labels on a recording's timeline."""

import math
import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from recordings.recording import Block, Label, Move, Stream

Stretch = TypeVar("Stretch")

# Each holds a file open.
_MOST_BOOKMARKS = 16
# Longer than any gap that is filled, even once voice activity is thinned to the hops.
_RESTART_GAP_S = 0.5


class Bookmarks:
    """Readings that were left off, for the next cut of the same stream to carry on.

    A manifest may cut one long file into a thousand rows, and must not read it from its start for each.
    """

    def __init__(self) -> None:
        self._readings: dict[object, tuple[Block, Iterator[Block]]] = {}
        # At the latest on exit, while Python can still close them quietly.
        weakref.finalize(self, self._readings.clear)

    def __reduce__(self) -> tuple[type["Bookmarks"], tuple[()]]:
        """An open file cannot go to a worker process."""
        return Bookmarks, ()

    def blocks_towards(self, stream: Stream, start_s: float) -> Iterator[Block]:
        """Its blocks, perhaps without some that end before `start_s`."""
        key = os.getpid(), stream.blocks  # a forked child shares its parent's place in an open file
        block, rest = self._readings.pop(key, (None, iter(())))
        if block is None or block.time_s[0] >= start_s:
            block = next(rest := stream.blocks(), None)
        while block is not None:
            try:
                yield block
            except GeneratorExit:
                self._readings[key] = block, rest
                for oldest in list(self._readings)[:-_MOST_BOOKMARKS]:
                    self._readings.pop(oldest, None)
                raise
            block = next(rest, None)


@dataclass(frozen=True)
class Placement:
    """The part of a file that counts, in its own time, and its clock. A fast clock has a positive drift."""

    start_s: float = 0.0
    end_s: float = math.inf
    offset_s: float = 0.0
    drift_ppm: float = 0.0

    @property
    def _pace(self) -> float:
        return 1 + self.drift_ppm * 1e-6

    def time(self, own_s: float) -> float:
        return self.offset_s + own_s / self._pace

    def labels(self, labels: list[Label]) -> list[Label]:
        if self == Placement() and all(label.start_s >= 0 for label in labels):
            return labels
        first_s, last_s, time = self.start_s, self.end_s, self.time
        return [
            Label(tier, time(max(start_s, first_s)), time(min(end_s, last_s)), text, wearer)
            for tier, start_s, end_s, text, wearer in labels
            if start_s < last_s and (end_s > first_s or start_s >= first_s)
        ]

    def moves(self, moves: list[Move]) -> list[Move]:
        """Those in the part that counts, after the one that holds as it begins."""
        first = sum(move.time_s <= self.start_s for move in moves) - 1
        return [
            Move(self.time(max(time_s, self.start_s)), group)
            for time_s, group in moves[first:]
            if time_s < self.end_s
        ]

    def stream(self, stream: Stream, bookmarks: Bookmarks | None = None) -> Stream:
        def blocks() -> Iterator[Block]:
            first = None
            own = bookmarks.blocks_towards(stream, self.start_s) if bookmarks else stream.blocks()
            for index, time_s, values in own:
                low, high = time_s.searchsorted([self.start_s, self.end_s])
                if low < high:
                    first = index[low] if first is None else first
                    placed_s = self.offset_s + time_s[low:high] / self._pace
                    yield Block(index[low:high] - first, placed_s, values[low:high])
                if high < len(index):
                    return

        return stream if self == Placement() else replace(stream, blocks=blocks)


def end_of(stream: Stream) -> float:
    """When the last sample's period ends. This reads the whole stream."""
    return stream.last_s() + 1 / stream.signal.rate_hz


def chained(stretches: Iterable[Stretch], follows: Callable[[Stretch, Stretch], bool]) -> list[list[Stretch]]:
    """Each goes at the end of the first chain whose last one it follows, or else begins a chain."""
    chains: list[list[Stretch]] = []
    for stretch in stretches:
        if (chain := next((chain for chain in chains if follows(chain[-1], stretch)), None)) is None:
            chains.append(chain := [])
        chain.append(stretch)
    return chains


def restart_step(rate_hz: float) -> int:
    """The least step in `index` where a hub opened a stream anew, so that windows restart there too."""
    return 2 + int(_RESTART_GAP_S * rate_hz)


def consecutive_joined(streams: list[Stream]) -> list[Stream]:
    """A wearer's streams of one signal become one where each follows the last, as after a badge swap."""
    alike: dict[object, list[Stream]] = defaultdict(list)
    for stream in streams:
        alike[stream.wearer, stream.signal, stream.simulated, stream.inferred].append(stream)
    whole: list[Stream] = []
    for own in alike.values():
        in_order = sorted(own, key=Stream.start_s) if len(own) > 1 else own
        chains = chained(in_order, lambda earlier, later: earlier.last_s() < later.start_s())
        # Of two that were worn together, models read the one that is listed first.
        chains.sort(key=lambda chain: min(map(own.index, chain)))
        whole += (joined(chain, restart_step(chain[0].signal.rate_hz)) for chain in chains)
    return whole


def joined(streams: list[Stream], least_step: int = 1) -> Stream:
    """Stretches of one signal, in order of time, as one stream with gaps between them."""

    def blocks() -> Iterator[Block]:
        last: Block | None = None
        for stream in streams:
            shift = None
            for index, time_s, values in stream.blocks():
                if last is None:
                    shift = 0
                elif shift is None:
                    periods = round((time_s[0] - last.time_s[-1]) * stream.signal.rate_hz)
                    shift = last.index[-1] + max(least_step, periods) - index[0]
                last = Block(index + shift, time_s, values)
                yield last

    return streams[0] if len(streams) == 1 else replace(streams[0], blocks=blocks)
