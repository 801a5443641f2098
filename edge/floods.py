"""Keeps a badge that sends far too much from taking the others' time."""

import numpy as np

from firmware_protocol.driver import Packets
from firmware_protocol.signals import Floats, Ints

from .rows import grown

# A stream may run this many times faster than it says, and bring this much signal at once after a stall.
FASTEST = 5.0
BURST_S = 120.0


class Allowance:
    """A token bucket for each stream, in seconds of signal."""

    def __init__(self) -> None:
        # When each stream's bucket was empty, or will be.
        self._empty_s = np.zeros(0)

    def grow(self, streams: int) -> None:
        self._empty_s = grown(self._empty_s, streams, -np.inf)

    def admit(self, packets: Packets, period_s: Floats, now_s: float) -> tuple[Packets, Ints | None]:
        """The packets that may pass, and the streams that were refused, if any."""
        stream, empty_s = packets.stream, self._empty_s
        empty_s[stream] = np.maximum(empty_s[stream], now_s - BURST_S / FASTEST)
        np.add.at(empty_s, stream, packets.length * period_s[stream] * (1 / FASTEST))
        over = empty_s[stream] > now_s
        if not over.any():
            return packets, None
        empty_s[stream[over]] = now_s
        columns = (column[~over] for column in packets[:-1])
        return Packets._make([*columns, packets.values[~over.repeat(packets.length)]]), np.unique(
            stream[over]
        )
