"""One file of an Empatica E4 export: a row of start times, a row of rates, then samples."""

from dataclasses import replace
from itertools import islice

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Signal, channel_names, standard_unit
from recordings.recording import Hints, Label, Recording, Stream
from recordings.source import Source
from recordings.stamps import check_rate, counted_blocks, finished
from recordings.tables.cells import instant, number
from recordings.tables.columns import words_of
from recordings.tables.layout import find_layout, split
from recordings.tables.numbers import Numbers
from recordings.tables.timing import UNIX_RANGE_S

SENSORS = {
    "acc": ("accel", "1/64g"),
    "bvp": ("bvp", ""),
    "eda": ("eda", "uS"),
    "hr": ("heart_rate", "bpm"),
    "temp": ("temperature", "degC"),
}


def _start_and_rate(source: Source) -> tuple[float, float, int] | None:
    """The start, the rate and the number of channels, if the first two rows give them."""
    lines = list(islice((line for line in source.head_lines if line.strip(",; \t")), 2))
    separator = next((mark for mark in ";\t" if mark in "".join(lines)), ",")
    rows = [[cell for cell in split(line, separator) if cell] for line in lines]
    if len(rows) < 2 or len(rows[0]) != len(rows[1]) or any(len(set(row)) != 1 for row in rows):
        return None
    start_s, rate_hz = instant(rows[0][0]), number(rows[1][0], "," in rows[1][0])
    if start_s and rate_hz and UNIX_RANGE_S[0] < start_s < UNIX_RANGE_S[1] and 0 < rate_hz <= 1024:
        return start_s, rate_hz, len(rows[0])
    return None


def matches(source: Source) -> bool:
    return _start_and_rate(source) is not None


def read(source: Source, hints: Hints) -> list[Recording]:
    opening = _start_and_rate(source)
    assert opening
    start_s, rate_hz, width = opening
    named = [word for word in words_of(source.stem) if word in SENSORS]
    # Each sensor but two has a rate of its own.
    by_rate = {32.0: "acc", 64.0: "bvp", 1.0: "hr"}.get(rate_hz, "")
    kind, unit = SENSORS.get(named[-1] if named else by_rate, (hints.kind or "", hints.unit or ""))
    if not kind:
        raise InputError(f"{source}: is an Empatica E4 file whose name does not say of what. Give --kind.")
    unit, factor = standard_unit(kind, unit)
    filled = [place for place, line in enumerate(source.head_lines) if line.strip(",; \t")]
    layout = replace(find_layout(source), skipped_lines=filled[1] + 1, example=["0"] * width)
    numbers = Numbers(source, layout)
    signal = Signal(kind, channel_names(kind, width), unit, check_rate(source, rate_hz))
    stream = Stream(
        signal, source.stem, lambda: finished(counted_blocks(numbers.read(range(width)), rate_hz), factor)
    )
    return [Recording(str(source), [stream], clock_start_s=start_s)]


def tags(source: Source, origin_s: float) -> list[Label]:
    """The presses of the wristband's button."""
    times_s = [round(time_s - origin_s, 6) for time_s in map(instant, source.lines()) if time_s]
    return [Label("tags", time_s, time_s, "tag") for time_s in times_s]
