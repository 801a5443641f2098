"""The open streams. Each sample is checked, and handed to the window buffers that read its stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.windows.buffer import WindowBuffer
from edge.windows.ring import Sample
from edge.windows.symptoms import SymptomWatch
from firmware_protocol.packets import PacketTable
from recordings.arrivals import Opened, Samples, Skip, Stamped


class OpenStream:
    def __init__(self, opened: Opened, sample: Sample) -> None:
        self.opened, self.sample = opened, sample
        self.readers: list[WindowBuffer] = []
        self.watch = SymptomWatch.of(opened.signal)
        # Audio has no readers, and some of its samples are enough to show a symptom.
        self.stride = self.watch.stride if self.watch is not None and opened.signal.kind == "audio" else 1

    def add(self, index: int, time_s: float, arrival_s: float) -> None:
        """Takes what is in `sample`."""
        lifeless = False
        if self.watch is not None:
            self.watch.add(self.sample)
            lifeless = self.watch.lifeless
        for reader in self.readers:
            reader.add(index, time_s, arrival_s, self.sample, lifeless)

    def add_packet(
        self,
        table: PacketTable,
        start: int,
        length: int,
        index: int,
        start_s: float,
        end_s: float,
        arrival_s: float,
    ) -> None:
        """The table's samples from `start` on, evenly spread in time."""
        period_s, within, channels = (end_s - start_s) / max(length - 1, 1), 0, table.channels
        while within < length:
            for channel in range(channels):
                self.sample.values[channel] = table.values[(start + within) * channels + channel]
            self.add(index + within, min(start_s + within * period_s, end_s), arrival_s)
            within += self.stride

    def interrupt(self) -> None:
        for reader in self.readers:
            reader.interrupt()


class Sources:
    def __init__(self) -> None:
        self.by_number: dict[int, OpenStream] = {}
        # An overloaded tick is known by the arrival time of its samples, however many come in one step.
        self.skips: dict[float, Skip] = {}
        self.unscored_samples = 0
        # By number of channels. A sample is only passing through, so streams share one that stays in cache.
        self._samples: dict[int, Sample] = {}

    def open(self, opened: Opened) -> OpenStream:
        self.close(opened.stream)
        channels = len(opened.signal.channels)
        sample = self._samples.setdefault(channels, Sample(channels))
        source = self.by_number[opened.stream] = OpenStream(opened, sample)
        return source

    def close(self, stream: int) -> None:
        if stream in self.by_number:
            for reader in list(self.by_number.pop(stream).readers):
                reader.close()

    def skip(self, skips: Sequence[Skip]) -> None:
        self.skips = {skip.arrival_s: skip for skip in skips}

    def push_packets(self, stamped: Stamped) -> None:
        packets, stamps = stamped.packets, stamped.table
        table, sample, stamp = packets.table, packets.start_sample, stamped.start
        for packet in range(packets.start, packets.end):
            length, arrival_s = table.length[packet], stamps.arrival_s[stamp]
            source = self._awake(table.stream[packet], table.channels, arrival_s, length)
            if source is not None:
                start_s, end_s = stamps.start_s[stamp], stamps.end_s[stamp]
                source.add_packet(table, sample, length, table.first[packet], start_s, end_s, arrival_s)
            sample, stamp = sample + length, stamp + 1

    def push_samples(self, samples: Samples) -> None:
        stream, index = _ints(samples.stream), _ints(samples.index)
        time_s, arrival_s = _times(samples.time_s), _times(samples.arrival_s)
        values, channels, source = _values(samples.values), samples.values.shape[1], None
        for at in range(len(stream)):
            if self.skips or at == 0 or stream[at] != stream[at - 1]:
                source = self._awake(stream[at], channels, arrival_s[at], 1)
            if source is not None and (source.stride == 1 or index[at] % source.stride == 0):
                for channel in range(channels):
                    source.sample.values[channel] = values[at, channel]
                source.add(index[at], time_s[at], arrival_s[at])

    def _awake(self, stream: int, channels: int, arrival_s: float, samples: int) -> OpenStream | None:
        source = self.by_number.get(stream)
        if source is None or source.sample.channels != channels:
            return None
        skip = self.skips.get(arrival_s) if self.skips else None
        if skip is not None and skip.first_resting <= stream < skip.end_resting:
            self.unscored_samples += samples
            source.interrupt()
            return None
        return source


# Uncompiled, a memoryview gives plain numbers, which behave as C's do.
def _ints(column: NDArray[Any]) -> Any:
    return np.ascontiguousarray(column, np.int64).data


def _times(column: NDArray[Any]) -> Any:
    return np.ascontiguousarray(column, np.float64).data


def _values(table: NDArray[Any]) -> Any:
    return np.ascontiguousarray(table, np.float32).data
