"""Keeps a badge that sends far too much from taking the others' time."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from firmware_protocol.driver import Chunk, Packets
from firmware_protocol.signals import Floats, Ints

from .rows import grown

# A stream may run this many times faster than it says, and bring this much signal at once after a stall.
FASTEST = 5.0
BURST_S = 120.0
_LONGEST_PERIOD_S = 0.1  # a slower stream is allowed as many samples as one of 10 Hz
MOST_CHATTER = 1000  # reports in a tick
_SHORTEST_REST_S, _LONGEST_REST_S = 2.0, 30.0
_LOUD_BYTES = 4000  # in one chunk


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
        np.add.at(
            empty_s, stream, packets.length * np.minimum(period_s[stream], _LONGEST_PERIOD_S) * (1 / FASTEST)
        )
        over = empty_s[stream] > now_s
        if not over.any():
            return packets, None
        empty_s[stream[over]] = now_s
        columns = (column[~over] for column in packets[:-1])
        return Packets._make([*columns, packets.values[~over.repeat(packets.length)]]), np.unique(
            stream[over]
        )


class IgnoredLinks:
    """A link that pours out anything but samples is read and not parsed, until it has calmed down.

    One that carries several badges never is, since that would silence the sound ones.
    """

    def __init__(self) -> None:
        self.since_s: dict[int, float] = {}

    def review(self, chatter: Sequence[int], on_link: Mapping[int, Sequence[int]], now_s: float) -> None:
        if len(chatter) >= MOST_CHATTER:
            for link, count in Counter(chatter).items():
                if count >= MOST_CHATTER and len(on_link[link]) == 1:
                    self.since_s[link] = now_s

    def sift(self, chunks: Sequence[Chunk], now_s: float) -> tuple[list[Chunk], list[int]]:
        """The other links' chunks, and the links that are heeded again from now on."""
        heeded = [chunk for chunk in chunks if chunk[0] not in self.since_s]
        loud = {link for link, data, _ in chunks if len(data) >= _LOUD_BYTES}
        released = [
            link
            for link, since_s in self.since_s.items()
            if now_s - since_s >= (_LONGEST_REST_S if link in loud else _SHORTEST_REST_S)
        ]
        for link in released:
            del self.since_s[link]
        return heeded, released
