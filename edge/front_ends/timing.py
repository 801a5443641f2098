"""Voice-activity history: five minutes of the wearer's own, and 25 s of the room's.

Everything is a mean over bins that widen with age, which a few wrong frames barely move.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.signals import Floats, Ints

from ..card import Input
from .base import FrontEnd, Hops
from .room import Room

SPAN_FRAMES = 3000
_BLOCK = 8  # frames: as bytes they make one 64-bit word, and one multiplication sums them
_SUM_BYTES = np.uint64(0x0101010101010101)


class _Bins:
    """Means along the last axis, between edges that count back from its end."""

    def __init__(self, *edges: int) -> None:
        self.reach = edges[-1]
        self._starts = self.reach - np.array(edges[:0:-1])
        self._widths = np.diff(edges)[::-1].astype(np.float32)

    def __call__(self, values: NDArray[Any], skip: int = 0) -> Floats:
        sums = np.add.reduceat(values[..., -self.reach :], self._starts, axis=-1, dtype=np.int32)
        return (sums.astype(np.float32) / self._widths)[..., : len(self._widths) - skip]


_FRAME_BINS = _Bins(0, 1, 2, 4, 7, 10, 15, 20, 32)
_BLOCK_BINS = _Bins(0, 4, 6, 9, 13, 19, 28, 45, 75, 150, 375)
_BURST_BINS = _Bins(0, 6, 19, 75, 150, 374)
_BURST_LEVELS = np.array([[1], [4]], np.uint8)  # any sound, and speech that wrong frames seldom fake
_ROOM_BINS = _Bins(0, 1, 2, 4, 7, 12, 20, 40, 100, 250)
_ROOM_FULL_SCALE = np.array([[3], [0.7], [2], [16], [4]], np.float32)


class Timing(FrontEnd):
    holds_first = False
    sample_type = np.uint8
    features = 74

    def __init__(self, spec: Input, hop_s: float, group_of_row: Ints) -> None:
        super().__init__(spec, hop_s, group_of_row)
        self._room = Room(group_of_row, hop_s, len(_ROOM_FULL_SCALE), _ROOM_BINS.reach)

    def frames(self, spans: Floats, hops: Hops) -> Floats:
        active: NDArray[Any] = spans[:, :, 0]
        blocks = (active.view(np.uint64) * _SUM_BYTES >> np.uint64(56)).astype(np.uint8)
        spoke = blocks[:, None] >= _BURST_LEVELS
        others = self._room.others(hops, _contributions(active[:, -1], blocks))
        rooted = [
            _BLOCK_BINS(blocks, skip=1) / _BLOCK,
            2 * _BURST_BINS(spoke[..., 1:] > spoke[..., :-1]).reshape(len(active), -1),
            np.minimum(_ROOM_BINS(others) / _ROOM_FULL_SCALE, 1).reshape(len(active), -1),
            np.minimum((hops.age[:, None] + 1) / SPAN_FRAMES, 1),
            hops.inferred[:, None],
        ]
        return np.hstack([_FRAME_BINS(active), np.sqrt(np.concatenate(rooted, axis=1, dtype=np.float32))])


def _contributions(active: NDArray[np.uint8], blocks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(hops, 5) for the room. All are zero for someone who has not spoken, so listeners change nothing."""
    within = blocks[:, :-21:-1].cumsum(axis=1, dtype=np.uint8)  # active frames in the last 0.8, 1.6... 16 s
    breaks_silence = active & (within[:, 1] == 1)
    holds_floor = within[:, 2] >= 18
    dominance = active * (within[:, -1] // 16)
    made_a_sound = within[:, 5] >= 1
    return np.stack([active, breaks_silence, holds_floor, dominance, made_a_sound], axis=1)
