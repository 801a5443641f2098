"""A run's packets as ordinary streams.

Segments hold all streams interleaved, so reading each from them would cost the whole run every time.
Instead the first reading of a stream sorts all that have as many channels into a nameless temporary file.
"""

import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from firmware_protocol.packets import Packets
from recordings.arrivals import Opened, Stamped
from recordings.limits import MEGABYTE
from recordings.recording import Block, Stream
from recordings.timeline import restart_step
from turncue_base.arrays import Floats, Ints

from .batch import Opening
from .run import HubRun

_PAGE_BYTES = 4 * MEGABYTE
_LONGEST_PAGE_BATCHES = 300
_IN_MEMORY_BYTES = 8 * MEGABYTE
_PACKET = np.dtype([("first", np.int64), ("length", np.intp), ("start_s", float), ("end_s", float)])


class _Page(NamedTuple):
    """Some of the packets that followed one opening, whose number is `boot`."""

    boot: int
    packets: NDArray[Any]
    values: Floats


def streams_of(run: HubRun) -> list[Stream]:
    """In the order of the configuration. A badge that reboots carries on in the same stream."""
    pages, order = _Pages(run), {wearer: row for row, wearer in enumerate(run.groups)}
    return [
        Stream(one.signal, one.wearer, partial(_blocks, pages, one), one.simulated, one.inferred)
        for one in sorted(run.streams, key=lambda one: (order[one.wearer], one.stream))
    ]


def _blocks(pages: "_Pages", opened: Opened) -> Iterator[Block]:
    """A badge's counter starts again when it does, so there the gap is measured by the clock."""
    last_boot, last_count, last_index, last_s = None, 0, -1, 0.0
    for boot, packets, values in pages.of(opened):
        first, length, start_s, end_s = (packets[name] for name in _PACKET.names or ())
        last_counts = first + length - 1
        # From the sample before each packet to its first.
        step = first - np.append(last_count if boot == last_boot else first[0], last_counts[:-1])
        restarts = (step < 1).nonzero()[0]
        periods = (start_s - np.append(last_s, end_s[:-1]))[restarts] * opened.signal.rate_hz
        step[restarts] = np.maximum(periods.round(), restart_step(opened.signal.rate_hz))
        if last_boot is None:
            step[0] = 1
        first_index = last_index + (step + length - 1).cumsum() - (length - 1)
        renumbered = Packets(np.zeros_like(length), first_index, length, end_s, values)
        _, index, time_s, _, _ = Stamped(renumbered, start_s, end_s, end_s).samples()
        last_boot, last_count, last_index, last_s = boot, last_counts[-1], index[-1], end_s[-1]
        yield Block(index, time_s, values.copy())


class _Pages:
    def __init__(self, run: HubRun) -> None:
        self._run, self._lock = run, threading.Lock()
        # For each page of each stream: its boot, its offset, and the sizes of its packets and values.
        self._places: dict[Opened, list[tuple[int, int, int, int]]] = {}
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._sorted_channels: set[int] = set()
        weakref.finalize(self, self._file.close)

    def of(self, opened: Opened) -> Iterator[_Page]:
        channels = len(opened.signal.channels)
        with self._lock:
            if channels not in self._sorted_channels:
                self._places |= self._sort(channels)
                self._sorted_channels.add(channels)
        for boot, offset, packets_bytes, values_bytes in self._places.get(opened, ()):
            with self._lock:
                self._file.seek(offset)
                packets, packed = self._file.read(packets_bytes), self._file.read(values_bytes)
            values = np.frombuffer(zstandard.decompress(packed), np.float32)
            yield _Page(boot, np.frombuffer(packets, _PACKET), values.reshape(-1, channels))

    def _sort(self, channels: int) -> dict[Opened, list[tuple[int, int, int, int]]]:
        places, compressor = defaultdict(list), zstandard.ZstdCompressor(level=-1)
        for opening, (boot, packets, values) in self._pages(channels):
            offset = self._file.seek(0, os.SEEK_END)
            packets_bytes = self._file.write(packets.tobytes())  # times hardly compress
            values_bytes = self._file.write(compressor.compress(values.tobytes()))
            places[opening.opened()].append((boot, offset, packets_bytes, values_bytes))
        return places

    def _pages(self, channels: int) -> Iterator[tuple[Opening, _Page]]:
        openings: dict[int, Opening] = {}
        boot_of_stream = np.full(max(one.stream for one in self._run.streams) + 2, -1)
        waiting: list[tuple[Ints, Stamped]] = []
        size_bytes = 0
        for count, batch in enumerate(self._run.batches(), 1):
            for arrival in batch.arrivals:
                if isinstance(arrival, Opening):
                    openings[arrival.number], boot_of_stream[arrival.stream] = arrival, arrival.number
                elif (packets := arrival.packets).values.shape[1] == channels:
                    waiting.append((boot_of_stream.take(packets.stream, mode="clip"), arrival))
                    size_bytes += packets.values.nbytes + len(packets.stream) * _PACKET.itemsize
            if size_bytes > _PAGE_BYTES or count % _LONGEST_PAGE_BATCHES == 0:
                yield from _by_opening(waiting, openings)
                waiting, size_bytes = [], 0
        yield from _by_opening(waiting, openings)


def _by_opening(
    waiting: list[tuple[Ints, Stamped]], openings: dict[int, Opening]
) -> Iterator[tuple[Opening, _Page]]:
    """Each of `waiting` has every packet's boot beside it."""
    if not waiting:
        return
    boot = np.concatenate([boots for boots, _ in waiting])
    packets = np.empty(len(boot), _PACKET)
    packets["first"] = np.concatenate([one.packets.first for _, one in waiting])
    packets["length"] = length = np.concatenate([one.packets.length for _, one in waiting])
    packets["start_s"] = np.concatenate([one.start_s for _, one in waiting])
    packets["end_s"] = np.concatenate([one.end_s for _, one in waiting])
    values, first_rows = np.concatenate([one.packets.values for _, one in waiting]), length.cumsum() - length
    order = boot.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(boot[order])) + 1):
        if opening := openings.get(boot[own[0]]):
            ends = (lengths := length[own]).cumsum()
            rows = np.arange(ends[-1]) + (first_rows[own] - (ends - lengths)).repeat(lengths)
            yield opening, _Page(opening.number, packets.take(own), values.take(rows, axis=0))
