"""The quick way through a piece of a table whose rows all have the same number of cells.

NumPy finds the cells, and the wanted ones are decoded as one JSON array: most programs write numbers as JSON
does, and msgspec reads them two to eight times as fast as `np.loadtxt`, to the same values.
"""

import struct
from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firmware_protocol.signals import Floats, Ints

Columns = dict[int, NDArray[Any]]

MAX_CLOCK_BYTES = 48
_FLOATS = msgspec.json.Decoder(list[float])
_NEWLINE = ord("\n")


def parse_grid(text: str, separator: str, numbers: list[int], clocks: Collection[int]) -> Columns | None:
    """Floats for `numbers` (in rising order) and bytes for `clocks`, or None if the piece is untidy."""
    if clocks and '"' in text:
        return None
    characters = np.frombuffer(bytearray(text.strip("\n") + "\n", "utf-8"), np.uint8)
    marks = characters == _NEWLINE
    rows = int(np.count_nonzero(marks))
    marks |= characters == ord(separator)
    ends = np.flatnonzero(marks)
    width, ragged = divmod(len(ends), rows)
    if ragged or width <= max([*numbers, *clocks], default=0):
        return None
    if (characters[ends[width - 1 :: width]] != _NEWLINE).any():
        return None
    # Each cell's size counts the separator after it.
    sizes = ends + 1
    sizes[1:] = ends[1:] - ends[:-1]
    empty = np.flatnonzero(sizes == 1)
    if len(empty) and (separator == " " or np.bincount(empty // width).max() == width):
        return None
    found = {column: _texts(characters, ends[column::width], sizes[column::width] - 1) for column in clocks}
    characters[ends] = ord(",")
    characters[ends[empty]] = ord(" ")
    taken = np.zeros((rows, width), bool)
    taken[:, numbers] = True
    if len(numbers) < width:
        # JSON passes over spaces, so they blank the other cells and their separators.
        np.copyto(characters, ord(" "), where=np.repeat(~taken.ravel(), sizes))
    taken.ravel()[empty] = False
    values = _floats(characters, int(np.count_nonzero(taken)))
    if values is None:
        return None
    if len(empty) or not numbers:
        present, values = values, np.full(taken.shape, np.nan)
        values[taken] = present
        return found | {column: values[:, column] for column in numbers}
    return found | dict(zip(numbers, values.reshape(-1, len(numbers)).T, strict=True))


def _floats(characters: NDArray[np.uint8], count: int) -> Floats | None:
    """`count` numbers, each followed by a comma."""
    if len(characters) == 2 * count and ((digits := characters[::2] - np.uint8(ord("0"))) < 10).all():
        return digits.astype(float)
    try:
        values = _FLOATS.decode(b"".join([b"[", characters.data, b"0]"]))
        return np.frombuffer(struct.Struct(f"{count + 1}d").pack(*values), count=count)
    except (msgspec.DecodeError, struct.error):
        return None


def _texts(characters: NDArray[np.uint8], ends: Ints, lengths: Ints) -> NDArray[np.bytes_]:
    size = int(np.clip(lengths.max(), 1, MAX_CLOCK_BYTES))
    padded = np.r_[characters, np.zeros(size, np.uint8)]
    cells = np.lib.stride_tricks.sliding_window_view(padded, size)[ends - lengths]
    if lengths.min() < size:
        cells[np.arange(size) >= lengths[:, None]] = 0
    return cells.view(f"S{size}")[:, 0]
