"""How each badge is doing, from what it sends."""

from collections.abc import Iterator

import numpy as np

from firmware_protocol.driver import Described, Packets
from firmware_protocol.frames import MAX_STREAMS
from firmware_protocol.signals import IRREGULAR_KINDS, Bools, Floats, Signal

# A rate is measured over at least this long, from arrivals that may be this uneven.
_RATE_SPAN_S, _RATE_JITTER_S = 10.0, 0.5
_RATE_TOLERANCE = 0.05  # real sensors run a few percent off

_NOT_YET = np.iinfo(np.int64).max


class Health:
    def __init__(self, badges: int) -> None:
        self.battery: list[int | None] = [None] * badges
        self._counted = [False] * badges
        self._heard_s = np.full(badges * MAX_STREAMS, -np.inf)
        self._received = np.zeros(badges * MAX_STREAMS, np.int64)
        self._first = np.full(badges * MAX_STREAMS, _NOT_YET)
        self._end = np.zeros(badges * MAX_STREAMS, np.int64)
        self._sent_before = np.zeros(badges, np.int64)
        self._signals: dict[int, Signal] = {}
        self._stated_hz = np.full(badges * MAX_STREAMS, np.nan)
        # Where and when each stream stood at its first review, which is after any opening backlog.
        self._mark = np.zeros(badges * MAX_STREAMS, np.int64)
        self._mark_s = np.full(badges * MAX_STREAMS, np.nan)
        self._found_off_rate = np.zeros(badges * MAX_STREAMS, bool)

    def described(self, described: Described) -> None:
        badge = described.badge
        self._counted[badge] = described.counted
        self._sent_before[badge] = self._sent(badge)
        self._first[self._streams(badge)] = _NOT_YET
        self._mark_s[self._streams(badge)] = np.nan
        for stream, signal in enumerate(described.signals, badge * MAX_STREAMS):
            self._signals[stream] = signal
            self._stated_hz[stream] = np.nan if signal.kind in IRREGULAR_KINDS else signal.rate_hz

    def heard(self, packets: Packets, now_s: float) -> None:
        self._heard_s[packets.stream] = now_s
        np.add.at(self._received, packets.stream, packets.length)
        np.minimum.at(self._first, packets.stream, packets.first)
        self._end[packets.stream] = packets.first + packets.length

    def heard_since(self, time_s: float) -> Bools:
        """For each badge."""
        return self._heard_s.reshape(-1, MAX_STREAMS).max(axis=1) >= time_s

    def loss(self, badge: int) -> float | None:
        """The share of samples that never came, or None if the device does not number them."""
        sent = self._sent(badge)
        if not sent or not self._counted[badge]:
            return None
        return max(1 - sum(self._received[self._streams(badge)].tolist()) / sent, 0.0)

    def true_rates_hz(self) -> Floats:
        """For each stream, by the hub's clock, with the samples known to be lost. NaN until measured."""
        span_s = self._heard_s - self._mark_s
        return (self._end - self._mark) / np.where(span_s >= _RATE_SPAN_S, span_s, np.nan)

    def newly_off_rate(self) -> Iterator[tuple[int, Signal, float]]:
        """Call every few seconds. Gives each stream once, with its true rate, if that is far off."""
        unmarked = np.isnan(self._mark_s) & (self._first != _NOT_YET)
        self._mark[unmarked], self._mark_s[unmarked] = self._end[unmarked], self._heard_s[unmarked]
        true_hz, span_s = self.true_rates_hz(), np.maximum(self._heard_s - self._mark_s, _RATE_SPAN_S)
        doubt = (_RATE_JITTER_S + 1 / self._stated_hz) / span_s
        off = (np.abs(true_hz / self._stated_hz - 1) > _RATE_TOLERANCE + doubt) & ~self._found_off_rate
        self._found_off_rate |= off
        return (
            (stream, self._signals[stream], float(true_hz[stream])) for stream in off.nonzero()[0].tolist()
        )

    def _sent(self, badge: int) -> int:
        streams = self._streams(badge)
        ranges = zip(self._first[streams].tolist(), self._end[streams].tolist(), strict=True)
        return int(self._sent_before[badge]) + sum(max(end - first, 0) for first, end in ranges)

    @staticmethod
    def _streams(badge: int) -> slice:
        return slice(badge * MAX_STREAMS, (badge + 1) * MAX_STREAMS)
