"""The buffer that all wearers share."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from firmware_protocol.signals import Ints


class History:
    """For each row, its last `keep` items and then the newest batch, end to end in one array.

    It serves as a ring buffer that slides where a ring would wrap: every window is one contiguous
    run, and no batch is too long. A position holds until the next `append`.
    """

    def __init__(self, rows: int, keep: int, item_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.items: NDArray[Any] = np.zeros((rows * keep, *item_shape), dtype)
        self._keep = keep
        self._row_numbers = np.arange(rows + 1)
        self._kept_before = self._row_numbers * keep
        # Row r lies between bounds[r] and bounds[r + 1].
        self.bounds: Ints = self._kept_before

    def grow(self, rows: int, fill: Any = 0) -> None:
        """Every position holds."""
        added = rows + 1 - len(self.bounds)
        blank = np.full((added * self._keep, *self.items.shape[1:]), fill, self.items.dtype)
        self.items = np.concatenate([self.items, blank])
        self.bounds = np.append(self.bounds, self.bounds[-1] + self._keep * np.arange(1, added + 1))
        self._row_numbers = np.arange(rows + 1)
        self._kept_before = self._row_numbers * self._keep

    def append(self, row: Ints, items: NDArray[Any]) -> Ints:
        """Add items, sorted by row, and give their positions."""
        kept = self.windows(self.bounds[1:] - 1, self._keep)
        self.bounds = row.searchsorted(self._row_numbers) + self._kept_before
        self.items = np.empty((self.bounds[-1], *self.items.shape[1:]), self.items.dtype)
        self._runs(self._keep)[self.bounds[:-1]] = kept
        position = np.arange(len(row)) + self._kept_before[1:][row]
        self.items[position] = items
        return position

    def windows(self, last: Ints, length: int) -> NDArray[Any]:
        """(len(last), length, ...) copies of the runs that end at the given positions."""
        return self._runs(length)[last - (length - 1)]

    def _runs(self, length: int) -> NDArray[Any]:
        items = self.items
        shape = (len(items) - length + 1, length, *items.shape[1:])
        return np.ndarray(shape, items.dtype, items.data, strides=(items.strides[0], *items.strides))
