"""Timestamps -> a nominal rate, and each sample's index and time.

The rules:
- Only the opening stretch sets the rate, so a file cut short has the same one.
- A long step is a gap only if the samples after it stay late. Jitter and bursts catch up.
- A clock that jumps back leaves a gap of one second, and time carries on forwards.
- The result does not depend on how the rows are cut into pieces.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from firmware_protocol.errors import InputError
from firmware_protocol.signals import MAX_RATE_HZ, Bools, Floats, Ints
from recordings.recording import Block

# The most rows that a rate is taken from. A clock that ticks with every row needs only the fewest.
OPENING_ROWS = 16_384
_FEWEST_ROWS = 256
_FEWEST_TICKS = 12
# How many samples a late one has in which to catch up.
_CATCH_UP = 64
_ROUND_RATES_HZ = np.array(
    [12.5, 25, 26, 51.2, 52, 102.4, 104, 125, 130, 204.8, 208, 250, 416]
    + [2**power for power in range(13)]
    + [digit * 10**power for digit in (1, 2, 3, 4, 5, 6, 8) for power in range(5)]
)
# Sensors' oscillators miss their nominal rate by about this much.
_OSCILLATOR_ERROR = 0.006
# Keeps the index within 64 bits whatever the stamps say.
_MAX_GAP_SAMPLES = 2.0**46


@dataclass(frozen=True)
class Pace:
    """How a clock steps, in its own unit. `slack` is how far its samples bunch; `error` is relative."""

    period: float
    slack: float
    error: float

    @property
    def longest_step(self) -> float:
        """A step up to this long is never a gap."""
        return 1.5 * self.period + self.slack

    def rate_hz(self, unit_s: float) -> float:
        measured = 1 / (self.period * unit_s)
        nearest = _ROUND_RATES_HZ[np.argmin(np.abs(_ROUND_RATES_HZ - measured))]
        for candidate, error in ((nearest, _OSCILLATOR_ERROR), (np.round(measured), _OSCILLATOR_ERROR / 10)):
            if abs(candidate / measured - 1) <= max(self.error, error):
                return float(candidate)
        return float(f"{measured:.4g}")


def check_rate(name: object, rate_hz: float) -> float:
    if not 1e-6 < rate_hz <= MAX_RATE_HZ:
        raise InputError(
            f"{name}: a rate of {rate_hz:g} Hz is not between 0 and {MAX_RATE_HZ:,}. "
            "Give the true one with --rate."
        )
    return rate_hz


def suffice(stamps: Floats) -> bool:
    """Whether these stamps are enough to tell the rate."""
    return len(stamps) >= _FEWEST_ROWS and int(np.sum(np.diff(stamps) > 0)) >= _FEWEST_TICKS


def find_pace(stamps: Floats) -> Pace | None:
    """The pace of a clock's opening stamps, or None if it does not run."""
    stamps, rows = stamps[np.isfinite(stamps)], _FEWEST_ROWS
    while rows < len(stamps) and not suffice(stamps[:rows]):
        rows *= 2
    stamps = stamps[:rows]
    steps = np.diff(stamps)
    if not (steps > 0).any():
        return None
    lag = max(1, len(steps) // 4)
    typical, overall = _middle(steps), _middle(stamps[lag:] - stamps[:-lag]) / lag
    # A clock with coarse ticks takes double steps too, but unlike losses they keep to a straight line.
    if np.sum(steps > 1.5 * typical) > _FEWEST_TICKS:
        place, elapsed = np.arange(len(stamps)), stamps - stamps[0]
        slope = float(np.polyfit(place, elapsed, 1)[0])
        if (straying := float(np.ptp(elapsed - slope * place))) < 1.2 * typical:
            return Pace(slope, straying, straying / float(elapsed[-1]))
    # In bursts most steps are near zero, and many are long. A few long steps are gaps.
    bursts = typical <= 0 or (typical < 0.6 * overall and _recur(steps > 2 * typical))
    period = (overall if overall > 0 else float(steps.clip(0).mean())) if bursts else typical
    slack = _slack(steps, period)
    broken = (steps > 1.5 * period + 2 * slack) | (steps < -2 * period - slack)
    # Measured between the first samples of bursts, so that a part of a burst does not count.
    firsts = np.flatnonzero(steps > 0.5 * period) + 1 if bursts else np.arange(len(stamps))
    whole = np.diff(np.r_[0, np.cumsum(broken)][firsts]) == 0
    spans, samples = np.diff(stamps[firsts])[whole], np.diff(firsts)[whole]
    if spans.sum() <= 0:
        return None if bursts else Pace(period, slack, 0.0)
    period = float(spans.sum() / samples.sum())
    jitter = np.std(spans - samples * period) * np.sqrt(1 + broken.sum())
    return Pace(period, _slack(steps, period), float(3 * jitter / spans.sum()))


def _middle(values: Floats) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def _recur(long: Bools) -> bool:
    """Whether long steps come all through the stretch, as they do between bursts."""
    places = np.flatnonzero(long)
    return len(places) > 3 and np.diff(np.r_[0, places, len(long)]).max() <= len(long) / 3


def _slack(steps: Floats, period: float) -> float:
    """The most time that a run of short steps makes up."""
    short = (steps < 0.75 * period) & (steps > -2 * period)
    return float(np.bincount(np.cumsum(~short), np.where(short, period - steps, 0)).max())


def settled(pieces: Iterable[Floats], pace: Pace) -> Iterator[Floats]:
    """Pieces whose opening run of overlong steps, from a clock not yet set, is back-dated at its pace."""
    for place, piece in enumerate(pieces):
        if place == 0 and len(piece):
            first = int(np.argmax(np.diff(piece[:_CATCH_UP, 0], append=-np.inf) < 10 * pace.period))
            piece[:first, 0] = piece[first, 0] - pace.period * np.arange(first, 0, -1)
        yield piece


def stamped_blocks(
    pieces: Iterable[Floats], pace: Pace, rate_hz: float, unit_s: float | None
) -> Iterator[Block]:
    """Blocks from (rows, 1 + channels) pieces whose first column is the stamp. Time starts at 0.

    With no `unit_s` the stamps only mark gaps, and time is index / rate.
    """
    if unit_s and abs(pace.period * unit_s * rate_hz - 1) <= pace.error:
        pace = replace(pace, period=1 / (rate_hz * unit_s))
    index: Ints
    bursts = pace.slack > 0.9 * pace.period
    last_index, shift, latest = -1, None, -np.inf
    for rows, first, stop in _with_context(map(_stamped_rows, pieces)):
        stamps = rows[:, 0]
        steps = stamps[1:] - stamps[:-1]
        shift = -stamps[0] if shift is None else shift
        if steady := (steps.min(initial=0) >= 0 and steps.max(initial=0) <= pace.longest_step):
            index, jumps = np.arange(last_index + 1, last_index + 1 + stop - first), np.zeros(1)
        else:
            stamps = _without_strays(stamps, pace)
            steps = np.diff(stamps, prepend=stamps[0] - pace.period)
            back = steps < -2 * pace.period - pace.slack
            counts = _periods(np.where(back, pace.period, steps), pace)
            counts[back] = 1 + max(1, round(rate_hz))
            index = last_index + np.cumsum(counts[first:stop])
            jumps = np.cumsum(np.where(back, counts * pace.period - steps, 0)[first:stop])
        last_index = int(index[-1])
        if unit_s is None:
            yield Block(index, index / rate_hz, rows[first:stop, 1:])
            continue
        elapsed = stamps[first:stop] + (shift + jumps)
        shift += jumps[-1]
        # A burst is spread out, at a little over the nominal rate so that the stamps always lead.
        spread = index * (0.98 * pace.period) if bursts else 0.0
        if bursts or not steady or elapsed[0] < latest:
            held = np.maximum.accumulate(np.maximum(elapsed - spread, latest))
            latest, elapsed = held[-1], held + spread
        else:
            latest = elapsed[-1]
        yield Block(index, (elapsed * unit_s).round(6), rows[first:stop, 1:])


def counted_blocks(pieces: Iterable[Floats], rate_hz: float) -> Iterator[Block]:
    """Blocks from (rows, channels) pieces that follow each other evenly."""
    start = 0
    for values in pieces:
        index = np.arange(start, start + len(values))
        start += len(values)
        yield Block(index, index / rate_hz, values)


def finished(blocks: Iterable[Block], factor: float = 1.0, start_s: float = 0.0) -> Iterator[Block]:
    """Blocks as streams promise them: scaled to float32, without missing rows, and counted from 0."""
    first = None
    for index, time_s, raw in blocks:
        with np.errstate(over="ignore", invalid="ignore"):
            values = (raw if factor == 1 else raw * factor).astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            present = np.flatnonzero(np.isfinite(values).all(axis=1))
            index, time_s, values = index[present], time_s[present], values.take(present, axis=0)
        if len(index):
            first = index[0] if first is None else first
            yield Block(index - first if first else index, time_s + start_s if start_s else time_s, values)


def _stamped_rows(piece: Floats) -> Floats:
    # No clock counts this far, and such a stamp would overflow the arithmetic.
    stamped = np.abs(piece[:, 0]) < 1e30
    return piece if stamped.all() else piece[stamped]


def _with_context(pieces: Iterable[Floats]) -> Iterator[tuple[Floats, int, int]]:
    """Rows, and the range of them that is new and has its neighbours on both sides."""
    context = _CATCH_UP + 2
    rows, first = None, 0
    for piece in pieces:
        if rows is not None and (stop := len(rows) - context) > first:
            yield rows, first, stop
            rows, first = rows[max(0, stop - context) :], min(stop, context)
        rows = piece if rows is None else np.concatenate([rows, piece])
    if rows is not None and len(rows) > first:
        yield rows, first, len(rows)


def _without_strays(stamps: Floats, pace: Pace) -> Floats:
    """One wild stamp between two good ones is a slip of the logger, not two jumps of its clock."""
    reach = 3 * pace.period + 2 * pace.slack
    wild = np.flatnonzero(np.abs(np.diff(stamps[:-1])) > 2 * reach) + 1
    wild = wild[np.abs(stamps[wild + 1] - stamps[wild - 1]) <= reach]
    stamps = stamps.copy()
    stamps[wild] = (stamps[wild + 1] + stamps[wild - 1]) / 2
    return stamps


def _periods(steps: Floats, pace: Pace) -> Ints:
    """How many sample periods each step stands for."""
    counts = np.ones(len(steps), np.int64)
    long = np.flatnonzero(steps > pace.longest_step)
    if len(long):
        excess = np.minimum(steps / pace.period - 1, _MAX_GAP_SAMPLES)
        lateness, reach = np.cumsum(excess), np.arange(_CATCH_UP)
        after = lateness.take(long[:, None] + reach, mode="clip").min(axis=1)
        before = lateness.take(long[:, None] - 1 - reach, mode="clip").min(axis=1)
        # A gap just before this step has set a new level.
        near = np.flatnonzero(np.diff(long) < _CATCH_UP)
        before[near + 1] = np.maximum(before[near + 1], after[near])
        lasting = np.minimum(after - before, excess[long])
        counts[long] += np.where(lasting > 0.5 + pace.slack / pace.period / 2, np.rint(lasting), 0).astype(
            int
        )
    return counts
