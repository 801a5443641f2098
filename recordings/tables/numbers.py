"""The numbers in a table's columns, a piece at a time.

Each piece goes to the quickest parser that takes it: the grid, then NumPy's, then one that reads cell by
cell, where a damaged row costs only itself.
"""

import logging
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats
from recordings.source import Source
from recordings.tables.cells import CLOCK, ClockText, number
from recordings.tables.grid import MAX_CLOCK_BYTES, Columns, parse_grid
from recordings.tables.layout import COMMENT_MARKS, Layout, split

logger = logging.getLogger(__name__)

# Past this share of a piece, unreadable rows are not damage but numbers in a spelling that we do not know.
_MAX_DAMAGED_SHARE = 0.02


@dataclass(frozen=True)
class _Piece:
    place: int
    text: str = field(compare=False)


class Numbers:
    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self._readers: list[Sequence[int]] = []
        self._warned = False

    def is_clock(self, column: int) -> bool:
        return bool(CLOCK.search(self.layout.example[column]))

    def read(self, columns: Sequence[int]) -> Iterator[Floats]:
        """(rows, columns) pieces, with NaN for what is missing. Dates and times of day become seconds."""
        clocks = {column: ClockText() for column in columns if self.is_clock(column)}
        self._readers.append(columns)
        try:
            for place, text in enumerate(self._pieces()):
                # Streams that are read side by side ask for the same columns, and so share one parse.
                shared = tuple(sorted({column for reader in self._readers for column in reader}))
                rows = _parse(self, _Piece(place, text), shared)
                if len(rows[columns[0]]):
                    yield np.array([clocks[c](rows[c]) if c in clocks else rows[c] for c in columns]).T
        finally:
            self._readers.remove(columns)

    def opening(self, columns: Sequence[int], rows: int) -> Floats:
        """The first `rows` rows, if there are that many."""
        pieces: list[Floats] = [np.empty((0, len(columns)))]
        for piece in self.read(columns) if columns else ():
            pieces.append(piece)
            if sum(map(len, pieces)) >= rows:
                break
        return np.concatenate(pieces)[:rows]

    def _pieces(self) -> Iterator[str]:
        """The text below the header."""
        skipped = self.layout.skipped_lines
        for piece in self.source.pieces():
            parts = piece.split("\n", skipped)
            if len(parts) > skipped:
                yield parts[-1]
            skipped = max(0, skipped - len(parts))

    def _fault(self, piece: _Piece, row: int, column: int, cell: str) -> str:
        """Lines are counted only now, because it would slow every piece."""
        above = sum(text.count("\n") + 1 for text in islice(self._pieces(), piece.place))
        line = self.layout.skipped_lines + above + row + 1
        return f"{self.source}, line {line}, column {column + 1}: {cell[:40]!r} is not a number"

    def parse(self, piece: _Piece, columns: tuple[int, ...]) -> Columns:
        layout = self.layout
        text = (
            piece.text.replace(",", ".") if layout.decimal_comma and layout.separator != "," else piece.text
        )
        clocks = set(filter(self.is_clock, columns))
        if found := parse_grid(text, layout.separator, [c for c in columns if c not in clocks], clocks):
            return found
        record = np.dtype([(str(c), f"S{MAX_CLOCK_BYTES}" if c in clocks else "f8") for c in columns])
        rows = self._records(text, columns, record)
        if rows is None:
            rows = np.array(list(self._careful_rows(piece, columns)), record)
        return {column: rows[str(column)] for column in columns}

    def _records(self, text: str, columns: tuple[int, ...], record: np.dtype[Any]) -> NDArray[Any] | None:
        for mend in (str, self._mark_missing):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return np.loadtxt(
                        mend(text).split("\n"),
                        record,
                        delimiter=self.layout.separator.strip(" ") or None,
                        comments=None,
                        quotechar='"',
                        usecols=columns,
                        ndmin=1,
                    )
            except ValueError:
                continue
        return None

    def _mark_missing(self, text: str) -> str:
        """Drop empty rows, and write nan into empty cells."""
        mark = self.layout.separator
        text = re.sub(rf'\n[{mark} "]*(?=\n)', "", f"\n{text}\n")
        if mark != " ":
            for before, after in ((mark, mark), (mark, mark), ("\n", mark), (mark, "\n")):
                text = text.replace(before + after, f"{before}nan{after}")
        return text

    def _careful_rows(self, piece: _Piece, columns: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
        layout, damaged = self.layout, 0
        clocks = set(filter(self.is_clock, columns))
        lines = piece.text.split("\n")
        for place, text in enumerate(lines):
            cells = split(text.strip("\0\x1a"), layout.separator)
            if not any(cells) or (cells[0].startswith(COMMENT_MARKS) and number(cells[0]) is None):
                continue
            cells += [""] * (columns[-1] + 1 - len(cells))
            row = [
                cells[column].encode() if column in clocks else number(cells[column], layout.decimal_comma)
                for column in columns
            ]
            if None in row:
                if text in layout.banner:
                    continue
                damaged += 1
                column = columns[row.index(None)]
                fault = partial(self._fault, piece, place, column, cells[column])
                if damaged > 5 + _MAX_DAMAGED_SHARE * len(lines):
                    raise InputError(
                        f"{fault()}, like others above it. Mend them, or pick others with --columns."
                    )
                if not self._warned:
                    logger.warning("%s. Such rows are read as gaps.", fault())
                    self._warned = True
            yield tuple(math.nan if value is None else value for value in row)


_parse = lru_cache(maxsize=2)(Numbers.parse)
