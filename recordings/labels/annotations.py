"""What a label file marks, as columns, and the recording that it makes."""

import gc
import logging
import re
from collections import UserList
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from recordings import limits
from recordings.recording import Label, Recording, Stream
from recordings.source import Source
from recordings.tables.rows import folded
from recordings.tables.texts import Texts
from recordings.voice import SPEAKING, check_length, voice_stream
from turncue_base.arrays import Bools, Floats, Ints
from turncue_base.errors import InputError

logger = logging.getLogger(__name__)

DEFAULT_TIER = "labels"
# More texts than this are no coding scheme, and a code for speech would not be so rare among them.
MOST_CODES, _COMMONEST_WORD = 100, 0.02
_FEWEST_WORDS, _LONGEST_WORD_S, _SLOWEST_WORD_STEP_S = 3, 1.5, 0.8
_FEWEST_WORDS_PER_SPEAKING = 3
# How transcripts write a noise: [BLANK_AUDIO], (laughs), *applause*, or notes of music.
_NOISES = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\*[^*]*\*|♪[^♪]*♪|[♪♫]")
_UNCLEAR_SPEECH = re.compile("inaudible|unintelligible|indistinct|crosstalk|redacted|speaking", re.IGNORECASE)


def is_speech(text: str) -> bool:
    """Whether a transcript's text holds anything that was said."""
    return text[:1].isalnum() or bool(_NOISES.sub("", text).strip(" -.") or _UNCLEAR_SPEECH.search(text))


@contextmanager
def no_collections() -> Iterator[None]:
    """Labels have no cycles, and looking for them as labels are made doubles a long file's time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@dataclass(frozen=True)
class Annotations:
    """Each column has an entry for each label. `place` names a label's line in messages."""

    tiers: Texts
    starts_s: Floats
    ends_s: Floats
    texts: Texts
    wearers: Texts
    place: Callable[[int], str] | None = None

    @classmethod
    def of(cls, labels: Sequence[Label], place: Callable[[int], str] | None = None) -> "Annotations":
        tiers, starts_s, ends_s, texts, wearers = list(zip(*labels, strict=True)) or [()] * 5
        times_s = np.array(starts_s, float), np.array(ends_s, float)
        return cls(Texts.of(tiers), *times_s, Texts.of(texts), Texts.of(wearers), place)

    def only(self, rows: Ints) -> "Annotations":
        place = self.place
        return Annotations(
            self.tiers.only(rows),
            self.starts_s[rows],
            self.ends_s[rows],
            self.texts.only(rows),
            self.wearers.only(rows),
            place and (lambda row: place(int(rows[row]))),
        )

    def recording(
        self, source: Source, tiers: Iterable[tuple[str, str]] = (), end_s: float = 0.0
    ) -> Recording:
        """Those who are marked as speaking get voice activity, up to the last label's end or `end_s`.

        `tiers` are all that the file declares, each with its participant.
        """
        is_code = not self.says_speaking_as_a_word()
        recording = self._recording(source, lambda text: is_code and folded(text) == SPEAKING, end_s)
        if named := dict(tiers):
            used = set(self.tiers.distinct)
            recording.empty_tiers = {tier: wearer for tier, wearer in named.items() if tier not in used}
        return recording

    def says_speaking_as_a_word(self) -> bool:
        """In a transcript with a label for each word, someone may just have said it."""
        if len(self.texts.distinct) < _FEWEST_WORDS:
            return False
        marked = self.texts.where(lambda text: folded(text) == SPEAKING)
        if not marked.any():
            return False
        beside = np.isin(self.tiers.codes, self.tiers.codes[marked])
        if len(self.texts.distinct) >= MOST_CODES and marked.sum() < _COMMONEST_WORD * beside.sum():
            return True
        if (self.ends_s - self.starts_s)[marked].max() > _LONGEST_WORD_S:
            return False
        # It may be all that one speaker says, so the others' tiers count too.
        return self._run_like_words(beside, marked) or self._run_like_words(np.ones_like(marked), marked)

    def _run_like_words(self, rows: Bools, marked: Bools) -> bool:
        """Words come several to a second, and few recur. States last longer, or else repeat."""
        count, distinct = int(rows.sum()), len(np.unique(self.texts.codes[rows]))
        varied = distinct >= MOST_CODES or 2 * distinct > count
        if not varied or _FEWEST_WORDS_PER_SPEAKING * marked.sum() > count:
            return False
        steps_s = np.diff(np.unique(self.starts_s[rows]))
        return bool(len(steps_s) and np.median(steps_s) <= _SLOWEST_WORD_STEP_S)

    def transcript(self, source: Source) -> Recording:
        """The texts are what was said. If nobody is named, all of it is the speech of the file's wearer."""
        unnamed = not any(self.wearers.distinct)
        named = replace(self, wearers=Texts.repeated(source.stem, len(self.texts))) if unnamed else self
        if not all(named.wearers.distinct):
            lost = ~named.wearers.where(bool) & named.texts.where(is_speech)
            if lost_s := (self.ends_s - self.starts_s)[lost].sum():
                logger.warning(
                    "%s: %.1f s of speech names no speaker, and counts as silence.", source, lost_s
                )
        return replace(named._recording(source, is_speech), is_transcript=True)

    def _recording(self, source: Source, is_spoken: Callable[[str], bool], end_s: float = 0.0) -> Recording:
        self._check(source)
        # Ann and ANN are one person, as in a manifest.
        first: dict[str, str] = {}
        usual = {name: first.setdefault(folded(name), name) for name in self.wearers.distinct}
        if len(first) < len(usual):
            return self._renamed(usual)._recording(source, is_spoken, end_s)
        streams = self._voices(source, is_spoken, end_s) if any(usual) else []
        return Recording(str(source), streams, Labels(columns=self))

    def _renamed(self, usual: dict[str, str]) -> "Annotations":
        tiers = (
            usual[tier] if tier == name else tier for tier, name in zip(self.tiers, self.wearers, strict=True)
        )
        return replace(self, tiers=Texts.of(tiers), wearers=self.wearers.map(usual.__getitem__))

    def labels(self) -> list[Label]:
        texts = self.texts.map(lambda text: text.replace("\xa0", " "))
        rows = zip(self.tiers, self.starts_s.tolist(), self.ends_s.tolist(), texts, self.wearers, strict=True)
        with no_collections():
            # This is Label._make without a Python call for each label.
            return list(map(tuple.__new__, repeat(Label), rows))

    def _check(self, source: Source) -> None:
        starts_s, ends_s = self.starts_s, self.ends_s
        too_far = ~(np.maximum(abs(starts_s), abs(ends_s)) < limits.MAX_LABEL_TIME_S)
        if (wrong := too_far | (ends_s < starts_s)).any():
            row = int(wrong.argmax())
            place = self.place(row) if self.place else f"tier {self.tiers[row]!r}"
            span = f"{starts_s[row]:g} to {ends_s[row]:g} s"
            if too_far[row]:
                raise InputError(
                    f"{source}, {place}: a label runs from {span}. "
                    "Give times in seconds from the start of the recording."
                )
            raise InputError(f"{source}, {place}: a label ends before it starts ({span}). Mend or remove it.")

    def _voices(self, source: Source, is_spoken: Callable[[str], bool], end_s: float) -> list[Stream]:
        spoken = self.texts.where(is_spoken)
        every = ((name, rows[spoken[rows]]) for name, rows in self.wearers.rows().items() if name)
        heard = {name: rows for name, rows in every if len(rows)}
        if len(heard) > limits.MAX_SPEAKERS:
            raise InputError(
                f"{source}: has more than {limits.MAX_SPEAKERS:,} speakers, the limit. Split it."
            )
        end_s = max(end_s, self.ends_s.max())
        if heard:
            check_length(source, end_s)
        intervals = np.column_stack([self.starts_s, self.ends_s])
        return [voice_stream(intervals.take(rows, axis=0), name, end_s) for name, rows in heard.items()]


class Labels(UserList[Label]):
    """A list whose labels are made from `columns` only when one is first needed."""

    def __init__(self, labels: Iterable[Label] = (), columns: Annotations | None = None) -> None:
        # Without `place`, which would hold the file's text.
        self._columns = replace(columns, place=None) if columns and columns.place else columns
        if columns is None:
            self.data = list(labels)

    @cached_property
    def data(self) -> list[Label]:  # type: ignore[override]
        assert self._columns
        return self._columns.labels()

    def __len__(self) -> int:
        return len(self.data) if "data" in vars(self) or not self._columns else len(self._columns.starts_s)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.data)

    def __copy__(self) -> "Labels":
        return Labels(self.data)
