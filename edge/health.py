"""How each badge is doing, from what it sends."""

import numpy as np

from firmware_protocol.driver import Described, Packets
from firmware_protocol.frames import MAX_STREAMS
from firmware_protocol.signals import Bools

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

    def described(self, described: Described) -> None:
        badge = described.badge
        self._counted[badge] = described.counted
        self._sent_before[badge] = self._sent(badge)
        self._first[self._streams(badge)] = _NOT_YET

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

    def _sent(self, badge: int) -> int:
        streams = self._streams(badge)
        ranges = zip(self._first[streams].tolist(), self._end[streams].tolist(), strict=True)
        return int(self._sent_before[badge]) + sum(max(end - first, 0) for first, end in ranges)

    @staticmethod
    def _streams(badge: int) -> slice:
        return slice(badge * MAX_STREAMS, (badge + 1) * MAX_STREAMS)
