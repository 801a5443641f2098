"""The numbers in a table's columns, a piece at a time.

NumPy's parser reads every piece that it can. One that it refuses is read cell by cell, and a damaged
row costs only itself.
"""

import logging
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats
from recordings.source import Source
from recordings.tables.cells import CLOCK, ClockText, number
from recordings.tables.layout import COMMENT_MARKS, Layout, split

logger = logging.getLogger(__name__)

# Past this share of a piece, unreadable rows are not damage but numbers in a spelling that we do not know.
_MAX_DAMAGED_SHARE = 0.02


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
            for line, piece in self._pieces():
                # Streams that are read side by side ask for the same columns, and so share one parse.
                shared = tuple(sorted({column for reader in self._readers for column in reader}))
                rows = _parse(self, piece, line, shared)
                if len(rows):
                    cells = [rows[str(column)] for column in columns]
                    yield np.column_stack(
                        [
                            clocks[c](cell) if c in clocks else cell
                            for c, cell in zip(columns, cells, strict=True)
                        ]
                    )
        finally:
            self._readers.remove(columns)

    def opening(self, columns: Sequence[int], rows: int) -> Floats:
        """At least the first `rows` rows, if there are that many."""
        pieces: list[Floats] = [np.empty((0, len(columns)))]
        for piece in self.read(columns):
            pieces.append(piece)
            if sum(map(len, pieces)) >= rows:
                break
        return np.concatenate(pieces)[:rows]

    def _pieces(self) -> Iterator[tuple[int, str]]:
        """The text below the header, with the number of each piece's first line."""
        line = 1
        for piece in self.source.pieces():
            lines = piece.count("\n") + 1
            skipped = max(0, self.layout.skipped_lines + 1 - line)
            if skipped < lines:
                yield line + skipped, piece.split("\n", skipped)[-1]
            line += lines

    def parse(self, piece: str, line: int, columns: tuple[int, ...]) -> NDArray[Any]:
        layout = self.layout
        record = np.dtype([(str(column), "S48" if self.is_clock(column) else "f8") for column in columns])
        text = piece.replace(",", ".") if layout.decimal_comma and layout.separator != "," else piece
        for mend in (str, self._mark_missing):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return np.loadtxt(
                        mend(text).split("\n"),
                        record,
                        delimiter=layout.separator.strip(" ") or None,
                        comments=None,
                        quotechar='"',
                        usecols=columns,
                        ndmin=1,
                    )
            except ValueError:
                continue
        return np.array(list(self._careful_rows(piece, line, columns)), record)

    def _mark_missing(self, text: str) -> str:
        """Drop empty rows, and write nan into empty cells."""
        mark = self.layout.separator
        text = re.sub(rf'\n[{mark} "]*(?=\n)', "", f"\n{text}\n")
        if mark != " ":
            for before, after in ((mark, mark), (mark, mark), ("\n", mark), (mark, "\n")):
                text = text.replace(before + after, f"{before}nan{after}")
        return text

    def _careful_rows(
        self, piece: str, first_line: int, columns: tuple[int, ...]
    ) -> Iterator[tuple[Any, ...]]:
        layout, damaged = self.layout, 0
        clocks = set(filter(self.is_clock, columns))
        lines = piece.split("\n")
        for line, text in enumerate(lines, first_line):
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
                fault = (
                    f"{self.source}, line {line}, column {column + 1}: {cells[column][:40]!r} is not a number"
                )
                if damaged > 5 + _MAX_DAMAGED_SHARE * len(lines):
                    raise InputError(
                        f"{fault}, like others above it. Mend them, or pick others with --columns."
                    )
                if not self._warned:
                    logger.warning("%s. Such rows are read as gaps.", fault)
                    self._warned = True
            yield tuple(math.nan if value is None else value for value in row)


_parse = lru_cache(maxsize=2)(Numbers.parse)
