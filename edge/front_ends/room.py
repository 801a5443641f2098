"""What the others in a group have been doing, at a cost that grows with the group and not its square.

Each wearer's frames fall into slots on their group's grid, and the room is the sum over the group.
A hop sees only what had arrived by its own arrival, however many ticks are pushed at once.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from firmware_protocol.signals import Ints

from .base import Hops

_LATEST_HOPS = 50  # a wearer who trails the others by more sees a room with its oldest part missing
_WIDEST_STEP_HOPS = 3000
_SPARE_HOPS = 100


class Room:
    def __init__(self, group_of_row: Ints, hop_s: float, channels: int, length: int) -> None:
        self._group_of_row, self._hop_s, self._length = group_of_row, hop_s, length
        by_group = group_of_row.argsort(kind="stable")
        self._seat_of_row = by_group.argsort()
        groups = int(group_of_row.max()) + 1
        self._first_seats = group_of_row[by_group].searchsorted(np.arange(groups))
        self._origin_s = np.full(groups, np.nan)
        self._first_slot = 0
        self._own = np.zeros((len(group_of_row), channels, 0), np.int16)
        self._all = np.zeros((groups, channels, 0), np.int16)

    def others(self, hops: Hops, contributions: NDArray[Any], wanted: Ints | slice) -> NDArray[np.int16]:
        """Add (hops, channels) contributions, and give (wanted, channels, length) sums over everyone else."""
        group, seat = self._group_of_row[hops.row], self._seat_of_row[hops.row]
        slot = self._make_room(self._slots(hops, group))
        readers = np.arange(len(slot))[wanted]
        place = np.full(len(slot), -1)
        place[readers] = np.arange(len(readers))
        others = np.empty((len(readers), contributions.shape[1], self._length), np.int16)
        for part in _in_order_of_arrival(hops, group, slot):
            at = slot[part]
            # A frame also stands for the next slot until that one's own comes, or if drift skips it.
            self._own[seat[part], :, at + 1] = contributions[part]
            self._own[seat[part], :, at] = contributions[part]
            touched = slice(at.min(), at.max() + 2)
            self._all[:, :, touched] = np.add.reduceat(self._own[:, :, touched], self._first_seats)
            part = part[place[part] >= 0]
            start = slot[part] - (self._length - 1)
            others[place[part]] = self._all_runs[group[part], :, start] - self._own_runs[seat[part], :, start]
        return others

    def _slots(self, hops: Hops, group: Ints) -> Ints:
        """A group's grid passes through its first frame, so that badges in step never straddle two slots."""
        new = np.isnan(self._origin_s[group]).nonzero()[0]
        if len(new):
            latest_first = new[np.lexsort((hops.time_s[new], hops.arrival_s[new]))[::-1]]
            self._origin_s[group[latest_first]] = hops.time_s[latest_first] % self._hop_s
        return np.floor((hops.time_s - self._origin_s[group]) / self._hop_s + 0.501).astype(np.int64)

    def _make_room(self, slot: Ints) -> Ints:
        """Slides the arrays along if need be, and gives the slots' places in them."""
        held, behind = self._own.shape[2], self._length
        newest = int(slot.max())
        if not held or newest + 2 > self._first_slot + held:
            first = max(int(slot.min()), newest - _WIDEST_STEP_HOPS) - behind - _LATEST_HOPS
            first = max(first, self._first_slot) if held else first
            dropped, size = first - self._first_slot if held else 0, newest + _SPARE_HOPS - first
            self._own, self._all = (_slid(sums, dropped, size) for sums in (self._own, self._all))
            self._own_runs = sliding_window_view(self._own, self._length, axis=2)
            self._all_runs = sliding_window_view(self._all, self._length, axis=2)
            self._first_slot = first
        return np.maximum(slot - self._first_slot, behind)


def _slid(sums: NDArray[np.int16], dropped: int, size: int) -> NDArray[np.int16]:
    kept = sums[:, :, dropped:]
    slid = np.zeros((*sums.shape[:2], size), np.int16)
    slid[:, :, : kept.shape[2]] = kept
    return slid


def _in_order_of_arrival(hops: Hops, group: Ints, slot: Ints) -> list[Ints]:
    """The hops in parts, cut only where a frame came too late for an earlier hop that would have read it."""
    if hops.arrival_s.min() == hops.arrival_s.max():
        return [np.arange(len(slot))]
    order = np.lexsort((hops.arrival_s, group))
    # Groups never read each other, so each has its own cuts and their n-th parts go together.
    group, arrival = group[order], group[order] + 1j * hops.arrival_s[order]
    slot = slot[order] + group * (slot.max() + 1)
    tick_start = arrival.searchsorted(arrival)
    late = (slot <= np.maximum.accumulate(slot)[tick_start - 1]) & (tick_start > 0)
    cuts_before = np.bincount(tick_start[late], minlength=len(slot)).astype(bool).cumsum()
    part = cuts_before - cuts_before[group.searchsorted(group)]
    return np.split(order[part.argsort(kind="stable")], np.bincount(part).cumsum()[:-1])
