"""Numbers and times, as people and programs spell them in a cell."""

import math
import re
import unicodedata
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.signals import Floats

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", "?", "."}) | {
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
}
SECONDS_IN = {
    name: seconds
    for seconds, names in {
        1.0: "s sec secs second seconds",
        1e-3: "ms msec msecs millis millisecond milliseconds",
        1e-6: "us usec usecs micros microsecond microseconds",
        1e-9: "ns nsec nanos nanosecond nanoseconds",
        60.0: "min mins minute minutes",
        3600.0: "h hours",
    }.items()
    for name in names.split()
}
CLOCK = re.compile(r"\d:\d")
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d*)?") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d.,]*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}
_ELAPSED = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d+)")
_DAY_S = 86_400


def number(cell: str, decimal_comma: bool = False) -> float | None:
    """A cell's value: NaN if it is marked as missing, and None if it is not a number."""
    if not decimal_comma:
        try:
            return float(cell)
        except ValueError:
            pass
    cell = unicodedata.normalize("NFKC", cell).strip().lower().replace("\u2212", "-")
    cell = _SPACED_THOUSANDS.sub("", cell)
    if cell in MISSING:
        return math.nan
    thousands = "." if decimal_comma else ","
    if _GROUPED[thousands].fullmatch(cell):
        cell = cell.replace(thousands, "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return _TRUTH.get(cell)


def uses_decimal_comma(cells: list[str]) -> bool:
    """Whether 1,234 is a little over one, going by the cells that can be read only one way."""
    pointed = {
        mark: [cell for cell in cells if mark in cell and len(cell) < 40 and pattern.fullmatch(cell)]
        for mark, pattern in _DECIMAL.items()
    }
    sure = {
        mark: any(not _GROUPED[mark].fullmatch(cell) for cell in found) for mark, found in pointed.items()
    }
    return bool(pointed[","]) and not sure["."] and (sure[","] or not pointed["."])


def seconds(cell: str, decimal_comma: bool = False, unit_s: float = 1.0) -> float | None:
    """A length of time such as 75.5, 75.5 s, 1:15.5 or 00:01:15,500. None if it is not one."""
    if ":" in cell:
        fields = [number(field.replace(",", ".")) for field in cell.strip().lstrip("-").split(":")]
        if len(fields) > 3 or None in fields:
            return None
        total = sum((field or 0) * 60**place for place, field in enumerate(reversed(fields)))
        value: float | None = -total if cell.strip().startswith("-") else total
    else:
        digits = cell.strip().rstrip("abcdefghijklmnopqrstuvwxyz")
        unit = cell.strip()[len(digits) :]
        value = number(digits, decimal_comma) if not unit or unit in SECONDS_IN else None
        value = value and value * SECONDS_IN.get(unit, unit_s)
    return value if value is not None and math.isfinite(value) else None


def instant(cell: str) -> float | None:
    """Unix seconds, from a number or from a date and time."""
    if not CLOCK.search(cell):
        return number(cell, uses_decimal_comma([cell.strip()]))
    return float(ClockText()(np.array([cell.strip().encode()]))[0])


class ClockText:
    """Turns a column of dates and times of day into seconds, one piece after another.

    Only the seconds differ from row to row, so the rest is parsed once a minute.
    """

    def __init__(self) -> None:
        self._readings: list[float] = []
        self._minute_s = 0.0

    def __call__(self, cells: NDArray[np.bytes_]) -> Floats:
        """NaN stands for a cell that holds no time."""
        # A program writes its seconds at the same place in every row, so they can be cut out as a block.
        if not len(cells) or not (place := _seconds_place(cells[0])):
            return self._in_any_layout(cells)
        characters = cells.copy().view(np.uint8).reshape(len(cells), -1)
        columns = [column for column in range(*place) if column != place[0] + 2]
        digits = characters[:, columns] - np.uint8(ord("0"))
        characters[:, columns] = ord("0")
        minutes = characters.view(cells.dtype)[:, 0]
        starts = np.flatnonzero(np.r_[True, minutes[1:] != minutes[:-1]])
        if digits.max() > 9 or any(_seconds_place(minute) != place for minute in minutes[starts]):
            return self._in_any_layout(cells)
        seconds = digits @ 10.0 ** np.arange(len(columns))[::-1] / 10.0 ** (len(columns) - 2)
        return np.repeat(self._in_any_layout(minutes[starts]), np.diff(starts, append=len(cells))) + seconds

    def _in_any_layout(self, cells: NDArray[np.bytes_]) -> Floats:
        hour, colon, rest = np.strings.partition(cells, b":")
        minute, second_colon, second = np.strings.partition(rest, b":")
        # With no date, and one colon, these are minutes and seconds.
        short = second_colon == b""
        if short.any():
            short &= np.strings.isdigit(np.strings.strip(hour)) & (colon != b"")
            hour, minute, second = (
                np.where(short, b"0", hour),
                np.where(short, hour, minute),
                np.where(short, minute, second),
            )
        zone = np.strings.lstrip(second, b"0123456789.,:")
        changed = (hour[1:] != hour[:-1]) | (minute[1:] != minute[:-1]) | (zone[1:] != zone[:-1])
        starts = np.flatnonzero(np.r_[True, changed])
        minutes_s = [
            self._minute((hour[row] + b":" + minute[row].strip() + zone[row]).decode("latin-1"), short[row])
            for row in starts
        ]
        digits = np.strings.str_len(second) - np.strings.str_len(zone)
        return np.repeat(minutes_s, np.diff(starts, append=len(cells))) + _decimals(second, digits)

    def _minute(self, text: str, hourly: bool) -> float:
        readings = _readings(text.strip())
        if not readings:
            return math.nan
        # Day first or month first: the one that makes this the smaller step from the row before is right.
        steps = [now - before for now, before in zip(readings, self._readings, strict=False)]
        step = min(steps, key=abs, default=readings[0])
        cycle = 3600 if hourly else _DAY_S
        if readings[0] < cycle and -cycle < step < -cycle / 2:
            step += cycle
        self._readings = readings
        self._minute_s += step
        return self._minute_s


def _seconds_place(cell: bytes) -> tuple[int, int] | None:
    found = re.match(rb"[^:]*:\d\d:(\d\d(?:[.,]\d{1,9})?)(?![\d.,:])", cell)
    return found.span(1) if found else None


def _readings(text: str) -> list[float]:
    """The seconds that a time to the minute may mean."""
    if elapsed := _ELAPSED.fullmatch(text):
        days, hours, minutes = (int(field or 0) for field in elapsed.groups())
        return [days * _DAY_S + hours * 3600 + minutes * 60]
    if not CLOCK.search(text) or len(text) > 60:
        return []
    try:
        return [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in _moments(text)]
    except (ValueError, ArithmeticError):
        return []


def _moments(text: str) -> list[datetime]:
    try:
        return [datetime.fromisoformat(text)]
    except ValueError:
        from dateutil.parser import parse

        return [
            parse(text, default=datetime(1970, 1, 1), dayfirst=order, tzinfos=lambda _, offset: offset or 0)
            for order in ([False] if text[:4].isdigit() else [False, True])
        ]


def _decimals(cells: NDArray[np.bytes_], lengths: NDArray[np.int_]) -> Floats:
    """The value of each cell's first `lengths` characters, where any mark is the decimal point."""
    values, divisor = np.zeros(len(cells)), np.ones(len(cells))
    past_mark = np.zeros(len(cells), bool)
    characters = np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), -1)
    for place in range(lengths.max()):
        digit = characters[:, place] - np.uint8(ord("0"))
        counts = (digit < 10) & (place < lengths)
        values = np.where(counts, values * 10 + digit, values)
        divisor[counts & past_mark] *= 10
        past_mark |= ~counts
    return values / divisor
