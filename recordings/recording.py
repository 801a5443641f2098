"""A recording: streams and labels on one timeline, whatever files they came from."""

from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from firmware_protocol.signals import Signal
from turncue_base.arrays import Floats, Ints
from turncue_base.errors import InputError

if TYPE_CHECKING:
    from .arrivals import Regrouping, Skip, Step


class Block(NamedTuple):
    """A stretch of one stream, never empty.

    `index` (samples,) counts sample periods and only rises, so a step of more than one is a gap.
    `time_s` (samples,) never falls. `values` (samples, channels) is float32 and finite.
    """

    index: Ints  # type: ignore[assignment]
    time_s: Floats
    values: Floats


@dataclass(frozen=True)
class Stream:
    """One signal of one wearer. `blocks()` reads it from the start, a bounded piece at a time."""

    signal: Signal
    wearer: str
    blocks: Callable[[], Iterator[Block]]
    simulated: bool = False
    # Voice activity that a model guessed from motion or biosignals.
    inferred: bool = False

    def read(self) -> Block:
        """The whole stream as arrays."""
        nothing = Block(
            np.empty(0, np.int64), np.empty(0), np.empty((0, len(self.signal.channels)), np.float32)
        )
        return Block(*(np.concatenate(column) for column in zip(nothing, *self.blocks(), strict=True)))

    def start_s(self) -> float:
        """When its first sample was sensed. It is infinite if there is none."""
        return next((float(block.time_s[0]) for block in self.blocks()), np.inf)

    def last_s(self) -> float:
        """When its last sample was sensed. This reads the whole stream."""
        return max((float(block.time_s[-1]) for block in self.blocks()), default=-np.inf)


class Label(NamedTuple):
    """An annotation. It has a `wearer` once a manifest, or the file itself, says whose it is."""

    tier: str
    start_s: float
    end_s: float
    text: str
    wearer: str = ""


@dataclass(frozen=True)
class Part:
    """What one manifest row says of one wearer, over a stretch of the recording's timeline."""

    wearer: str
    start_s: float = -np.inf
    end_s: float = np.inf
    label: str = ""
    # The row is an annotation file, so within this stretch no label means that nothing happened.
    annotated: bool = False
    # Those annotations are of speech, and gave the wearer their voice activity.
    marks_speech: bool = field(default=False, kw_only=True)
    # Neither the row nor its file says who this is.
    wearer_is_file_name: bool = field(default=False, kw_only=True)
    # The path of the row's audio, if it has any.
    audio_file: str = field(default="", kw_only=True, compare=False)
    split: str = ""
    text: str = ""
    language: str = ""
    categories: dict[str, str] = field(default_factory=dict)


class Move(NamedTuple):
    """From this time on, a wearer is in this group."""

    time_s: float
    group: str


class Loss(NamedTuple):
    """A stretch that a hub's recording lacks. None stands for its start, or its end."""

    start_s: float | None
    end_s: float | None
    cause: str

    def __str__(self) -> str:
        start = "the start" if self.start_s is None else f"{self.start_s:.1f} s"
        end = "the end" if self.end_s is None else f"{self.end_s:.1f} s"
        return f"lost from {start} to {end}: {self.cause}"


class Recorded(NamedTuple):
    """What only a hub's own recording has. It no longer fits once streams are cut, moved or renamed."""

    # The arrivals as the hub met them, in steps of about the given length.
    steps: Callable[[float], Iterator["Step"]]
    # The live events, with the fields of `Event`.
    events: Callable[[], Iterator[dict[str, Any]]]
    losses: list[Loss]
    models: list[dict[str, str]]
    skips: list["Skip"]
    # Empty if the hub was never reloaded. Otherwise the first is how it began.
    regroupings: list["Regrouping"]
    hub: str = ""
    # The same for every segment of one run.
    run: str = ""


@dataclass
class Recording:
    name: str
    streams: list[Stream] = field(default_factory=list)
    labels: MutableSequence[Label] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    # Wearers with one group name are in conversation. Those not listed share the group "default".
    groups: dict[str, str] = field(default_factory=dict)
    # For those who changed group: each group in turn, the first from minus infinity. `groups` has the last.
    moves: dict[str, list[Move]] = field(default_factory=dict, kw_only=True)
    # What the device's clock read at 0 s, if the file says. Files can be aligned by it.
    clock_start_s: float | None = None
    # The date at 0 s, where it is known.
    started_unix_s: float | None = None
    recorded: Recorded | None = None
    # The tiers of a label file on which nothing is marked, each with its participant if it names one.
    empty_tiers: dict[str, str] = field(default_factory=dict)
    # Those that only say more about another tier's annotations.
    dependent_tiers: tuple[str, ...] = field(default=(), kw_only=True)
    # The labels' texts are what was said, so each marks its wearer as speaking.
    is_transcript: bool = False
    # Where each media file that a label file links, by its stem, starts on the labels' timeline.
    media_offsets_s: dict[str, float] = field(default_factory=dict)

    @property
    def wearers(self) -> list[str]:
        return list(dict.fromkeys(stream.wearer for stream in self.streams))

    def group_of(self, wearer: str, time_s: float = np.inf) -> str:
        """By default, the last that they were in."""
        so_far = [move.group for move in self.moves.get(wearer, ()) if move.time_s <= time_s]
        return so_far[-1] if so_far else self.groups.get(wearer, "default")

    def stream(self, kind: str, wearer: str | None = None) -> Stream:
        """A wearer's signal of that kind, sensed before inferred. Of two worn together, the first.

        One wearer needs no naming.
        """
        found = [one for one in self.streams if one.signal.kind == kind and wearer in (None, one.wearer)]
        if len({one.wearer for one in found}) != 1:
            held = ", ".join(dict.fromkeys(f"{one.signal.kind} of {one.wearer!r}" for one in self.streams))
            raise InputError(f"{self.name}: name one kind and wearer. It holds {held or 'no stream'}.")
        first = min(found, key=lambda one: one.inferred)
        if rivals := [one for one in found if one is not first and one.inferred == first.inferred]:
            later = max(rivals, key=Stream.start_s)
            if first.last_s() < (start_s := later.start_s()) < np.inf:
                raise InputError(
                    f"{self.name}: the {kind} of {first.wearer!r} changes its rate, unit or channels at "
                    f"{start_s:.1f} s, so no one stream holds it. Take each from `streams`."
                )
        return first


@dataclass(frozen=True)
class Hints:
    """What the user says of a file that does not say it itself."""

    rate_hz: float | None = None
    unit: str | None = None
    kind: str | None = None
    columns: tuple[str, ...] | None = None
    # Its timestamps say when each sample was sensed, however unevenly they lie.
    true_stamps: bool = field(default=False, kw_only=True)
    gyro_unit: str | None = field(default=None, kw_only=True)
    # The caller lists what a hub's recording has lost, so it needs no warning.
    lists_losses: bool = field(default=False, kw_only=True)


def stream_of(signal: Signal, wearer: str, values: Floats, *, simulated: bool = False) -> Stream:
    """A stream of (samples, channels) values that starts at 0 s and has no gaps."""
    index = np.arange(len(values))
    block = Block(index, index / signal.rate_hz, np.asarray(values, np.float32).reshape(len(values), -1))
    return Stream(signal, wearer, lambda: iter([block]), simulated)
