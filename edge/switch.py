"""Hysteresis and hold-off, counted in hops so that no clock can change a decision."""

from bisect import bisect_left

import numpy as np

from firmware_protocol.signals import Bools, Floats, Ints

from .card import Card
from .rows import grown


class Switch:
    """One two-way switch a row. After it flips on, or off, it stands for that many hops."""

    def __init__(self, rows: int, on: float, off: float, hold_on: int = 1, hold_off: int = 1) -> None:
        self._on, self._off = on, off
        self._hold = {True: max(hold_on, 1), False: max(hold_off, 1)}
        self._state = np.zeros(rows, bool)
        self._held_for = np.zeros(rows, np.int64)

    @classmethod
    def of(cls, card: Card, rows: int) -> "Switch":
        """An intention is held only after it fires, so that the next one is never late."""
        hold = round(card.thresholds.hold_off_s / card.hop_s)
        return cls(
            rows, card.thresholds.on, card.thresholds.off, hold, hold if card.task == "speaking" else 1
        )

    def grow(self, rows: int) -> None:
        self._state, self._held_for = grown(self._state, rows), grown(self._held_for, rows)

    def go_on_from(self, other: "Switch") -> None:
        self._state, self._held_for = other._state, other._held_for

    def push(self, row: Ints, probability: Floats, fresh: Bools) -> tuple[Bools, list[int]]:
        """The state at each hop (sorted by row), and the hops at which it was newly set."""
        state = self._state[row]
        high, low = probability >= self._on, probability < self._off
        unsettled = np.where(state, low, high) | fresh
        flips = self._flip(row, high, low, fresh, unsettled, state) if unsettled.any() else []
        self._held_for -= np.bincount(row, minlength=len(self._state))
        return state, flips

    def _flip(
        self, row: Ints, high: Bools, low: Bools, fresh: Bools, unsettled: Bools, state: Bools
    ) -> list[int]:
        never = len(row)
        turning = {on: [*hops.nonzero()[0].tolist(), never] for on, hops in ((False, high), (True, low))}
        restarts = [*fresh.nonzero()[0].tolist(), never]
        flips = []
        for this in dict.fromkeys(row[unsettled].tolist()):
            start, end = row.searchsorted((this, this + 1)).tolist()
            on, since, free_at = bool(self._state[this]), start, start + max(int(self._held_for[this]), 0)
            unread = start
            while True:
                restart = restarts[bisect_left(restarts, unread)]
                at = min(restart, turning[on][bisect_left(turning[on], min(free_at, never))])
                state[since : min(at, end)] = on
                if at >= end:
                    break
                on = bool(high[at]) if at == restart else not on
                flips.append(at)
                since, unread, free_at = at, at + 1, at + self._hold[on]
            self._state[this], self._held_for[this] = on, free_at - start
        return flips
