"""A manifest's utterances. Their signals are read only when they are asked for."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from edge.inference.compatibility import stream_mismatch
from edge.inference.utterance_card import UNKNOWN, UtteranceInput
from edge.utterances.marked import marked_parts, utterances_of
from edge.utterances.utterance import Utterance
from firmware_protocol.signals import Signal
from recordings.files import NO_HINTS
from recordings.manifest_rows import listed
from recordings.recording import Hints, Part, Recording
from recordings.tables.cells import MISSING
from training.data.corpus import Corpus, Take, read_people
from training.data.disfluency import is_disputed
from training.data.public_corpora import (
    USUAL_RULES,
    VoteRules,
    is_vote_table,
    read_emotion_folder,
    read_vote_table,
)
from training.data.splitting import VALIDATION_SHARE, Split, hold_out
from training.runtime.progress import progress
from turncue_base.errors import InputError

ON_TALK, OFF_TALK = "on_talk", "off_talk"
# A longer part is a labelled stretch of time, and not one utterance.
LONGEST_UTTERANCE_S = 30.0
_SPELLINGS = {
    label.replace("_", ""): label for label in (ON_TALK, OFF_TALK, "off_talk_self", "off_talk_other")
} | {UNKNOWN: ""}
# What R, pandas and spreadsheets write for an empty cell. "none" and "-" could be classes.
_NO_LABEL = MISSING - {"none", "-", "--"}


class Spoken(NamedTuple):
    """`part` has the `label`, `text`, `language` and categories. `place` names it in messages."""

    place: str
    part: Part
    utterance: Utterance


def label_of(text: str) -> str:
    """One spelling for each label. `unknown` is what a model says when it abstains, so it labels nothing."""
    text = text.strip().casefold()
    return "" if text in _NO_LABEL else _SPELLINGS.get(re.sub(r"[\W_]", "", text), text)


class UtteranceCorpus(Corpus[list[Part]]):
    """Its truth is the parts that each wearer spoke."""

    @classmethod
    def read(cls, manifest: Path, hints: Hints, task: str = "", rules: VoteRules = USUAL_RULES) -> Self:
        """For a manifest, stress may have a folder of acted emotions, and disfluency a table of votes."""
        of_emotions = task == "stress" and manifest.is_dir()
        if not (of_emotions or (task == "disfluency" and is_vote_table(manifest))):
            return cls.of(str(manifest), read_people(manifest, hints))
        if hints != NO_HINTS:
            raise InputError(
                f"{manifest}: it is read as published. Leave out --rate, --unit, --kind and --columns."
            )
        return cls.of(
            str(manifest), read_emotion_folder(manifest) if of_emotions else read_vote_table(manifest, rules)
        )

    @classmethod
    def of(cls, name: str, recordings: list[Recording]) -> Self:
        for recording in recordings:
            for wearer in {part.wearer for part in recording.parts} - set(recording.wearers):
                if any(part.label for part in marked_parts(recording, wearer)):
                    raise InputError(
                        f"{name}: {recording.name}: wearer {wearer!r} has labels, but no signal. Give the "
                        "label file's row the same `recording` and `wearer` as its audio or biosignals."
                    )
        return cls(name, [Take(one, {w: marked_parts(one, w) for w in one.wearers}) for one in recordings])

    def signals(self, kinds: Collection[str] | None = None) -> dict[str, Signal]:
        """Voice activity is no part of an utterance."""
        return {kind: signal for kind, signal in super().signals(kinds).items() if kind != "voice"}

    @cached_property
    def label_counts(self) -> dict[str, Counter[str]]:
        """How many parts of each label there are, for each wearer who has any."""
        counts: dict[str, Counter[str]] = {}
        for _, truths in self.takes:
            for wearer, parts in truths.items():
                for part in parts:
                    if label := label_of(part.label):
                        counts.setdefault(wearer, Counter())[label] += 1
        return dict(sorted(counts.items()))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set().union(*self.label_counts.values())))

    @property
    def classes(self) -> dict[str, set[str]]:
        """By wearer. "block;interjection" is two classes and not a rare one, and a disputed type is none."""
        return {
            wearer: {name for label in own for name in listed(label) if not is_disputed(name)}
            for wearer, own in self.label_counts.items()
        }

    def split(self, seed: int) -> Split:
        """Wearers with no label are on the training side."""
        self.check_labelled()
        classes = self.without(self.marked("test")).classes
        return hold_out(
            self, classes, [{one} for one in classes], round(VALIDATION_SHARE * len(classes)), seed
        )

    def check_labelled(self) -> None:
        if not self.label_counts:
            raise InputError(
                f"{self.manifest}: no utterance has a label. Add a `label` column, or a label file with "
                "the same `recording` and `wearer` as each signal."
            )

    def check_suits(self, inputs: Collection[UtteranceInput]) -> None:
        for stream in self.streams():
            for spec in inputs:
                if spec.kind == stream.signal.kind and (reason := stream_mismatch(spec, stream.signal)):
                    raise InputError(
                        f"{self.manifest}: the {spec.kind} stream of {stream.wearer!r} does not suit the "
                        f"model: {reason}. Correct its row, or leave it out."
                    )

    def labelled(self, kinds: Collection[str] | None, piece_s: float) -> Iterator[Spoken]:
        """A part that is too long for an utterance comes as equal pieces of at most `piece_s`."""
        return self._spoken(kinds, piece_s, with_label=True)

    def unlabelled(self, kinds: Collection[str] | None, piece_s: float) -> Iterator[Spoken]:
        return self._spoken(kinds, piece_s, with_label=False)

    def _spoken(self, kinds: Collection[str] | None, piece_s: float, with_label: bool) -> Iterator[Spoken]:
        for recording, truths in progress(self.takes, "Reading utterances"):
            wearers = [
                wearer
                for wearer, parts in truths.items()
                if any(bool(label_of(part.label)) == with_label for part in parts)
            ]
            with_audio = [part for part in recording.parts if part.audio_file]
            for part, whole in _every_part(recording, kinds, {one: truths[one] for one in wearers}):
                part = replace(part, label=label_of(part.label), audio_file=_audio_file(part, with_audio))
                if bool(part.label) == with_label:
                    too_long = whole.duration_s > LONGEST_UTTERANCE_S
                    for piece in whole.pieces(piece_s) if too_long else [whole]:
                        yield Spoken(f"{recording.name} at {piece.start_s:g} s", part, piece)


def _audio_file(part: Part, with_audio: list[Part]) -> str:
    """A part that comes from a label file, or from a biosignal's row, is heard in another row's file."""
    own = (one for one in with_audio if one.wearer == part.wearer)
    heard_in = (one.audio_file for one in own if one.start_s < part.end_s and part.start_s < one.end_s)
    return part.audio_file or next(heard_in, "")


def _every_part(
    recording: Recording, kinds: Collection[str] | None, parts: dict[str, list[Part]]
) -> Iterator[tuple[Part, Utterance]]:
    """A part with no samples comes empty, so that training reports it and evaluation counts it as a miss."""
    uncut = {(one.wearer, one.start_s, one.end_s, one.label): one for own in parts.values() for one in own}
    for part, utterance in utterances_of(recording, kinds, parts):
        uncut.pop((part.wearer, part.start_s, part.end_s, part.label), None)
        yield part, utterance
    for part in uncut.values():
        start_s = max(part.start_s, 0.0)
        yield part, Utterance(part.wearer, start_s, start_s, {})
