"""Delimited numbers, one sample a line, as an Arduino sketch or the Edge Impulse forwarder prints them.

There is no counter and no clock. A line that cannot be read is taken as one lost sample, and a
silence that the lines after it do not make up for starts the stream afresh.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from .driver import BadgeSettings, Chunk, Described, Discarded, Driver, Fault, Packets, Report
from .errors import InputError
from .frames import MAX_STREAMS
from .gravity import unit_from_gravity
from .signals import AXES, Floats, Signal, standard_unit

MAX_LINE_BYTES = 1024
GAP_AFTER_S = 1.0
# A port that was this quiet after opening cannot have been opened in the middle of a line.
CLEAN_START_AFTER_S = 0.1
SKIPPED_COLUMN = "_"
# So much acceleration is held against its stated unit. It is less than any model's window.
_UNIT_CHECK_S, _UNIT_CHECK_LINES = 0.4, 10

_SEPARATORS = bytes.maketrans(b",;\t\r", b"    ")
_FIELD_LABEL = re.compile(rb"(?<![^ \n])[A-Za-z_][^ \n:=]*[:=]")
_TABS_AS_COMMAS, _ALL_COMMAS = bytes.maketrans(b"\t", b","), bytes.maketrans(b"\t\n", b",,")
_FLOATS = msgspec.json.Decoder(list[float])
_LARGEST = float(np.finfo(np.float32).max) / 1e6


@dataclass(frozen=True, eq=False)
class _Layout:
    fields: int
    picked: tuple[int, ...]
    factor: float
    rate_hz: float


@dataclass(slots=True)
class _Link:
    number: int
    described: Described
    stream: int
    layout: _Layout
    unfinished: bytes = b""
    heard_s: float = 0.0
    next_index: int = 0
    started: bool = False
    just_opened: bool = True
    mid_line: bool = False
    # The first lines, until their unit has been checked.
    opening: list[Floats] | None = field(default_factory=list)


_Lines = tuple[_Link, bytes, int]  # whole lines from one link, and how many


def _parse(text: bytes, fields: int, lines: int) -> Floats | None:
    """(lines, fields) numbers, or None unless every line holds just that many."""
    numbers = _plain_numbers(text, fields, lines)
    if numbers is None:
        text = text.translate(_SEPARATORS)
        if b":" in text or b"=" in text:
            text = _FIELD_LABEL.sub(b" ", text)
        try:
            # Each line's end becomes a NaN, so a line of the wrong length puts one among the numbers.
            words = text.replace(b"\n", b" nan ").split()
            numbers = np.array(words, np.float64).reshape(lines, fields + 1)[:, :-1]
        except ValueError:
            return None
    return numbers if np.abs(numbers).max() < _LARGEST else None


def _plain_numbers(text: bytes, fields: int, lines: int) -> Floats | None:
    """Most sketches print numbers as JSON writes them, and msgspec reads those three times as fast."""
    if text.translate(_TABS_AS_COMMAS, b"0123456789.+-eE \r") != (b"," * (fields - 1) + b"\n") * lines:
        return None
    try:
        values = _FLOATS.decode(b"[%b]" % text[:-1].translate(_ALL_COMMAS))
        return np.frombuffer(struct.pack(f"{lines * fields}d", *values)).reshape(lines, fields)
    except (msgspec.DecodeError, struct.error):
        return None


class LinesDriver(Driver):
    def __init__(self) -> None:
        self._links: dict[int, _Link] = {}
        self._layouts: dict[tuple[int, tuple[int, ...], float, float], _Layout] = {}

    def attach(self, link: int, badges: Sequence[BadgeSettings]) -> list[Described]:
        settings, *others = badges
        if others or settings.id is not None:
            raise InputError('the "lines" driver carries one badge on a link, with no id')
        accel = settings.kind == "accel"
        if settings.rate_hz is None or (accel and settings.unit is None):
            raise InputError('lines of text name no rate or unit, so add them: rate_hz = 25, unit = "g"')
        columns = [name.lower() for name in settings.columns or (AXES if accel else [settings.kind])]
        channels = AXES if accel else tuple(name for name in columns if name != SKIPPED_COLUMN)
        if not channels or any(columns.count(name) != 1 for name in channels):
            raise InputError('columns must name each channel once, such as ["_", "x", "y", "z"]')
        unit, factor = standard_unit(settings.kind, settings.unit or "")
        signal = Signal(settings.kind, channels, unit, settings.rate_hz)
        described = Described(settings.badge, (signal,), settings.simulated, counted=False)
        key = (len(columns), tuple(map(columns.index, channels)), factor, settings.rate_hz)
        layout = self._layouts.setdefault(key, _Layout(*key))
        self._links[link] = _Link(link, described, settings.badge * MAX_STREAMS, layout)
        return [described]

    def opened(self, link: int, now_s: float) -> list[Report]:
        old = self._links[link]
        self._links[link] = _Link(link, old.described, old.stream, old.layout, heard_s=now_s)
        return []

    def decode(self, chunks: Sequence[Chunk]) -> list[Report]:
        reports: list[Report] = []
        waiting: defaultdict[_Layout, list[_Lines]] = defaultdict(list)
        for number, data, read_s in chunks:
            link = self._links[number]
            if link.just_opened:
                link.just_opened, link.mid_line = False, read_s - link.heard_s < CLEAN_START_AFTER_S
            data = link.unfinished + data
            end = data.rfind(b"\n") + 1
            link.unfinished = data[end : end + MAX_LINE_BYTES + 1]
            if not end:
                continue
            text, lines = data[:end], data.count(b"\n")
            if read_s - link.heard_s > GAP_AFTER_S + lines / link.layout.rate_hz:
                reports += self._drain(waiting)
                link.started, link.next_index = False, 0
            link.heard_s = read_s
            if link.started and link.opening is None and end <= MAX_LINE_BYTES:
                waiting[link.layout].append((link, text, lines))
            else:
                reports += self._drain(waiting) + self._one_by_one(link, text)
        return reports + self._drain(waiting)

    def _drain(self, waiting: dict[_Layout, list[_Lines]]) -> list[Report]:
        reports = [report for layout, texts in waiting.items() for report in self._together(layout, texts)]
        waiting.clear()
        return reports

    def _together(self, layout: _Layout, waiting: list[_Lines]) -> list[Report]:
        links, texts, counts = zip(*waiting, strict=True)
        table = _parse(b"".join(texts), layout.fields, sum(counts))
        if table is None:
            if len(waiting) == 1:
                return self._one_by_one(links[0], texts[0])
            half = len(waiting) // 2
            return self._together(layout, waiting[:half]) + self._together(layout, waiting[half:])
        ends = []
        for link, _, lines in waiting:
            link.next_index += lines
            ends.append(link.next_index)
        return [_packets(layout, [link.stream for link in links], ends, counts, table)]

    def _one_by_one(self, link: _Link, text: bytes) -> list[Report]:
        reports: list[Report] = []
        rows: list[Floats] = []
        ends: list[int] = []
        for line in text.split(b"\n")[:-1]:
            cut, link.mid_line = link.mid_line, False
            if len(line) <= MAX_LINE_BYTES and not line.strip():
                continue
            row = _parse(line + b"\n", link.layout.fields, 1) if len(line) <= MAX_LINE_BYTES else None
            link.next_index += link.started or row is not None
            if cut:
                continue
            if row is None:
                remedy = (
                    f"Each should hold {link.layout.fields} numbers. If more, name them all in `columns`."
                )
                reports.append(Discarded(link.number, "unreadable line", remedy))
                continue
            if not link.started:
                link.started = True
                reports.append(link.described)
            rows.append(row)
            ends.append(link.next_index)
            if unit := _other_unit(link, row):
                reports += [*_singles(link, rows, ends), _uncalibrate(link, unit)]
                rows, ends = [], []
        return reports + _singles(link, rows, ends)


def _other_unit(link: _Link, row: Floats) -> str:
    """The unit that gravity shows, if this line completes the opening and it is not the stated one."""
    if link.opening is None:
        return ""
    link.opening.append(row.take(link.layout.picked, axis=1))
    if len(link.opening) < max(_UNIT_CHECK_S * link.layout.rate_hz, _UNIT_CHECK_LINES):
        return ""
    values, link.opening, signal = np.concatenate(link.opening), None, link.described.signals[0]
    unit = (
        unit_from_gravity(values, span=1, share=0.8) if (signal.kind, signal.unit) == ("accel", "g") else ""
    )
    return unit if standard_unit("accel", unit)[1] != link.layout.factor else ""


def _uncalibrate(link: _Link, true_unit: str) -> Fault:
    """The stream begins again as counts, which are still recorded, and which no model takes for g."""
    counts = Signal("accel", AXES, "counts", link.layout.rate_hz)
    link.described = link.described._replace(signals=(counts,))
    link.layout, link.started, link.next_index = replace(link.layout, factor=1.0), False, 0
    cause = f"gravity shows that its numbers are in {true_unit}, not the stated unit, so no model reads them"
    return Fault(link.number, f'{cause}. Set unit = "{true_unit}"')


def _singles(link: _Link, rows: list[Floats], ends: list[int]) -> list[Report]:
    if not rows:
        return []
    return [_packets(link.layout, [link.stream] * len(rows), ends, [1] * len(rows), np.concatenate(rows))]


def _packets(
    layout: _Layout, streams: Sequence[int], ends: Sequence[int], counts: Sequence[int], table: Floats
) -> Packets:
    end, length = np.array(ends), np.array(counts)
    values = (table.take(layout.picked, axis=1) * layout.factor).astype(np.float32)
    return Packets(np.array(streams), end - length, length, (end - 1) / layout.rate_hz, values)
