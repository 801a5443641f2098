"""A manifest's recordings, with the truth about each wearer."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

from firmware_protocol.signals import Signal
from recordings.manifest import read_manifest
from recordings.manifest_rows import SIMULATOR_SEED
from recordings.recording import Hints, Recording, Stream
from recordings.tables.rows import folded
from turncue_base.errors import InputError

# What is known of one wearer in one recording. Each kind of task has its own form of it.
Known = TypeVar("Known")


class Take(NamedTuple, Generic[Known]):
    """A recording, and the truth about those of its wearers who count."""

    recording: Recording
    truths: dict[str, Known]


@dataclass(frozen=True)
class Corpus(Generic[Known]):
    manifest: str
    takes: list[Take[Known]]

    @cached_property
    def wearers(self) -> frozenset[str]:
        return frozenset(wearer for take in self.takes for wearer in take.truths)

    @property
    def recordings(self) -> list[Recording]:
        return [take.recording for take in self.takes]

    @property
    def simulated(self) -> bool:
        return any(stream.simulated for stream in self.streams())

    @property
    def simulator_seeds(self) -> set[str]:
        """With an empty one for any row that has none."""
        return {part.categories.get(SIMULATOR_SEED, "") for one in self.recordings for part in one.parts} or {
            ""
        }

    def streams(self) -> Iterator[Stream]:
        return (s for recording, truths in self.takes for s in recording.streams if s.wearer in truths)

    def signals(self, kinds: Collection[str] | None = None) -> dict[str, Signal]:
        """The slowest signal of each kind, or of these kinds. A model's scores are nothing to learn from."""
        sensed = (stream.signal for stream in self.streams() if stream.signal.kind != "score")
        by_rate = sorted(sensed, key=lambda signal: -signal.rate_hz)
        signals = {signal.kind: signal for signal in by_rate if not kinds or signal.kind in kinds}
        if {stream.signal.kind for stream in self.streams() if not stream.inferred} == {"score"}:
            raise InputError(
                f"{self.manifest}: its badges sent only a model's scores, which are neither labels nor "
                "signals to learn from. Record badges that send their samples."
            )
        if absent := sorted(set(kinds or ()) - set(signals)):
            raise InputError(f"{self.manifest}: no file holds {absent[0]}. Correct --inputs.")
        return dict(sorted(signals.items()))

    def only(self, wearers: Iterable[str]) -> Self:
        """The others stay in the room, but are neither trained nor tested on. Letter case is ignored."""
        kept = set(map(folded, wearers))
        takes = (Take(r, {w: t for w, t in truths.items() if folded(w) in kept}) for r, truths in self.takes)
        return replace(self, takes=[take for take in takes if take.truths])

    def without(self, wearers: Iterable[str]) -> Self:
        return self.only(self.wearers - self.only(wearers).wearers)

    def marked(self, split: str) -> set[str]:
        """The wearers that the manifest's `split` column puts there."""
        splits: dict[str, str] = {}
        for part in (part for recording in self.recordings for part in recording.parts if part.split):
            if splits.setdefault(part.wearer, part.split) != part.split:
                both = " and ".join(sorted((splits[part.wearer], part.split)))
                raise InputError(
                    f"{self.manifest}: wearer {part.wearer!r} is in {both}, which would flatter the model. "
                    "Give each wearer one `split`."
                )
        return {wearer for wearer, name in splits.items() if name == split}

    def for_tuning(self) -> Self:
        """The `validation` wearers or, if none is marked, all but the `test` ones."""
        return self.only(self.marked("validation") or self.wearers - self.marked("test"))

    def conversations(self) -> list[set[str]]:
        """Sets of wearers who are linked by having talked together."""
        linked = {wearer: {wearer} for wearer in sorted(self.wearers)}
        for recording, truths in self.takes:
            for group in {recording.group_of(wearer) for wearer in truths}:
                joined = set().union(*(linked[w] for w in truths if recording.group_of(w) == group))
                linked |= dict.fromkeys(joined, joined)
        return list({min(people): people for people in linked.values()}.values())


def read_people(manifest: Path, hints: Hints) -> list[Recording]:
    """A manifest's recordings, if it is known whose each is. A file's name does not say that."""
    recordings = read_manifest(manifest, hints, distinct_people=True)
    for recording in recordings:
        if nameless := next((part for part in recording.parts if part.wearer_is_file_name), None):
            raise InputError(
                f"{manifest}: nothing says whose file {nameless.wearer!r} is, so one person could be both "
                "trained and tested on. Name the person in a `wearer` column, alike on all of their rows."
            )
    return recordings


def check_read(kinds: Collection[str] | None, read: Collection[str], recipe: str) -> None:
    """Every kind of stream that was asked for is one that the model reads."""
    if unread := sorted(set(kinds or ()) - set(read)):
        raise InputError(
            f"--inputs: the {recipe} recipe would read {', '.join(read)} here, and not {unread[0]}. Leave "
            "that out, or choose another --recipe."
        )
