"""Named columns of cells as labels: which column plays which role, and what the rows then mean."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recordings import limits
from recordings.labels.annotations import DEFAULT_TIER, MOST_CODES, Annotations
from recordings.labels.times import (
    Writer,
    are_bare_whole_numbers,
    given_unit_s,
    in_seconds,
    rounded,
    times_of,
    unit_of_whole_times,
)
from recordings.recording import Hints, Recording
from recordings.source import Source
from recordings.tables.cells import SECONDS_IN, number, seconds
from recordings.tables.grid import Cells
from recordings.tables.rows import folded, plain_name
from recordings.tables.texts import Texts
from recordings.voice import SPEAKING
from turncue_base.arrays import Floats, Ints

logger = logging.getLogger(__name__)

START_WORDS = "start|begin|onset|from|[tx]min|beginning"
_TIME_SUFFIX = rf"(_?(time|in|at|hh|mm|ss|ff|pal|ntsc|smpte|offset|stamp|{'|'.join(SECONDS_IN)})){{0,6}}"
_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        "start": rf"(time?_|t_?)?({START_WORDS})" + _TIME_SUFFIX,
        "end": r"(time?_|t_?)?(end|stop|offset|to|[tx]max|finish)" + _TIME_SUFFIX,
        "duration": r"(duration|dur|length)" + _TIME_SUFFIX,
        "wearer": r"(wearer|speaker|spk|participant|person|subject|who)(_?(id|name|label|tag|displayname))?",
        "tier": r"(tier|track|layer)(_?(id|name))?",
        "text": r"text|label|annotation|value|behaviou?r|event|trial_type|description|class|code|transcript",
    }.items()
}
_WORDS = ("text", "transcript", "transcription", "utterance", "words", "word", "sentence", "content")
_RECORDING = re.compile(
    r"(recording|session|meeting|conversation|(audio_?)?file)(_?(id|name|path))?|observation_id"
)
_GROUP = re.compile("group(_?(id|name))?")
_REMARKS = re.compile("(remark|note|comment)s?")
_THOUSANDS = re.compile(r"\d{1,3}[.,]\d\d0")


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name)), None)


def roles_of(names: Sequence[str]) -> dict[str, int]:
    """The first column that plays each role, by plain names."""
    return {role: place for place, name in reversed(list(enumerate(names))) if (role := role_of(name))}


def are_timed(names: Iterable[str]) -> bool:
    roles = set(map(role_of, names))
    return "start" in roles and ("end" in roles or "duration" in roles)


class _Times(NamedTuple):
    starts_s: Floats
    ends_s: Floats
    # The unit in which the file gave them.
    unit_s: float


class _Found(NamedTuple):
    """A whole table's labels, the row of each, and what makes a recording of any of them."""

    labels: Annotations
    rows: Ints
    recording: Callable[[Annotations, Source], Recording]


@dataclass(frozen=True)
class LabelColumns:
    """A column of cells under each heading, among them a start and an end or a duration."""

    header: Sequence[str]
    columns: Sequence[Cells]
    place: Callable[[int], str]
    writer: Writer = Writer.UNKNOWN
    # The texts are what was said. Otherwise they must look like it.
    is_transcript: bool = False
    # The heading of a column that is known to name each row's recording.
    recordings_in: str | None = None

    def recordings(self, source: Source, hints: Hints) -> list[Recording]:
        if self._ends_in_totals():
            above = [cells.only(slice(-1)) for cells in self.columns]
            return replace(self, columns=above).recordings(source, hints)
        names = [plain_name(name) for name in self.header]
        # The unit and the kind of text are the whole file's, since a short recording may not show them.
        found = self._found(source, hints, names)
        if not (owners := self._recording_names(names, found)):
            return [found.recording(found.labels, source)]
        return [
            replace(found.recording(found.labels.only(rows), source), name=name)
            for name, rows in owners.rows().items()
        ]

    def _recording_names(self, names: list[str], found: _Found) -> Texts | None:
        """Each label's recording. A column such as `session` may instead name the parts of one timeline."""
        if self.recordings_in in self.header:
            return self.columns[self.header.index(self.recordings_in)].texts.only(found.rows)
        labels = found.labels
        for place in _recording_columns(names):
            if len(self.columns[place].texts.distinct) < 2:
                continue
            owners = self.columns[place].texts.only(found.rows)
            own_rows = owners.rows().values()
            spans = sorted((labels.starts_s[rows].min(), labels.ends_s[rows].max()) for rows in own_rows)
            overlap = any(later[0] < earlier[1] for earlier, later in pairwise(spans))
            # With a close microphone each, people have a file each.
            a_file_each = "file" in names[place] and np.array_equal(owners.codes, labels.wearers.codes)
            # A group of one is a role, such as patient or control.
            roles = names[place].startswith("group") and any(
                len(np.unique(labels.wearers.codes[rows])) < 2 for rows in own_rows
            )
            if overlap and not (a_file_each or roles):
                return owners
        return None

    def _ends_in_totals(self) -> bool:
        """A spreadsheet's row of sums would pass for a label."""
        if len(self.columns[0]) < 3 or plain_name(self.columns[0][-1]) not in ("total", "totals", "sum"):
            return False
        column = self.columns[roles_of([plain_name(name) for name in self.header])["start"]]
        *starts, total = (seconds(cell, "," in cell) or 0 for cell in column)
        return math.isclose(sum(starts), total, rel_tol=1e-3)

    def _found(self, source: Source, hints: Hints, names: list[str]) -> _Found:
        roles = roles_of(names)
        if tier_columns := self._tier_columns(names, roles):
            places = self._without_remarks(source, names, tier_columns)
            return self._by_tier(places, self._times(source, hints, names, [""]))
        text = self._text_column(names, roles)
        nobody = Texts.repeated("", len(self.columns[0]))
        wearers = self.columns[roles["wearer"]].texts if "wearer" in roles else nobody
        tiers = self.columns[roles["tier"]].texts if "tier" in roles else wearers
        if tiers is not wearers and any(wearers.distinct) and not all(tiers.distinct):
            tiers = Texts.of(tier or wearer for tier, wearer in zip(tiers, wearers, strict=True))
        if not all(tiers.distinct):
            tiers = tiers.map(lambda tier: tier or DEFAULT_TIER)
        # A table of people and times alone says who speaks when.
        texts = wearers.map(lambda name: name and SPEAKING) if text is None else self.columns[text].texts
        times = self._times(source, hints, names, texts)
        found = Annotations(tiers, times.starts_s, times.ends_s, texts, wearers, self.place)
        worded = text is not None and names[text] in (*_WORDS, "value")
        is_transcript = worded and self._holds_speech(names, found, times)
        made_by = Annotations.transcript if is_transcript else Annotations.recording
        return _Found(found, np.arange(len(texts)), made_by)

    def _text_column(self, names: list[str], roles: dict[str, int]) -> int | None:
        # pyannote's tracks, as WhisperX saves them: `label` is a track's letter, which means nothing.
        if {"segment", "label", "speaker"} <= set(names) and all(
            "-->" in cell for cell in self.columns[names.index("segment")].only(slice(1))
        ):
            return next((place for place in self._worded(names) if names[place] in _WORDS), None)
        # BORIS describes the observation before it names the behaviour.
        named = [place for place, name in enumerate(names) if role_of(name) == "text"]
        named.sort(key=lambda place: names[place] == "description")
        text = next((place for place in named if any(self.columns[place])), roles.get("text"))
        # Audition's markers have a name, and a description that is mostly left empty.
        if text is None or ("name" in names and not any(self.columns[text])):
            return next(iter(self._worded(names)), text)
        return text

    def _worded(self, names: list[str]) -> list[int]:
        """The columns with no role that hold more than numbers. Those named for speech come first."""
        others = [place for place, name in enumerate(names) if name and not role_of(name)]
        others = [place for place in others if place not in _recording_columns(names)]
        others = [place for place in others if self.header[place] != self.recordings_in]
        unsure = (place for place in others if self.columns[place].numbers is None)
        worded = [place for place in unsure if None in map(number, self.columns[place].texts.distinct)]
        return sorted(worded, key=lambda place: names[place] not in _WORDS)

    def _holds_speech(self, names: list[str], found: Annotations, times: _Times) -> bool:
        """A coding scheme has a few short labels, which recur. What people say does not."""
        texts = found.texts
        # Once a spreadsheet has written 1,200 for 1200, the times are right and pass for seconds.
        grouped = names == ["start", "end", "text"] and _THOUSANDS.fullmatch(
            self.columns[1][-1] if texts else ""
        )
        whispers = self.writer is Writer.PERHAPS_WHISPER and (times.unit_s < 1 or grouped)
        speakers = any(name.startswith("speaker") for name in names) and "tier" not in map(role_of, names)
        if not (self.is_transcript or whispers or speakers):
            return False
        distinct = texts.distinct
        may_be_codes = len(distinct) < MOST_CODES and SPEAKING in map(folded, distinct)
        if may_be_codes and not found.says_speaking_as_a_word():
            return False
        varied = 2 * len(distinct) > len(texts) and 2 * sum(" " in text for text in distinct) >= len(distinct)
        return self.is_transcript or (varied and times.ends_s.max() <= limits.MAX_VOICE_S)

    def _tier_columns(self, names: list[str], roles: dict[str, int]) -> list[int]:
        """The columns that are each a tier, if the table is laid out so."""
        if self.is_transcript or "tier" in roles or "wearer" in roles:
            return []
        if is_elan_header(names):
            untimed = [place for place, name in enumerate(names) if name and role_of(name) in (None, "text")]
            return [place for place in untimed if names[place] not in ("file", "file_path")]
        if "text" in roles or len(worded := self._worded(names)) < 2:
            return []
        # Were the first column the text, and the others remarks on it, these rows would have none.
        rows = zip(*(self.columns[place].texts for place in worded), strict=True)
        return worded if any(not first and any(others) for first, *others in rows) else []

    def _without_remarks(self, source: Source, names: list[str], places: list[int]) -> list[int]:
        """A last column of remarks is no tier, if it is filled only beside the labels of the others."""
        *others, last = places
        marked = np.any([self.columns[place].texts.where(bool) for place in others], axis=0)
        if not (
            others and _REMARKS.fullmatch(names[last]) and marked[self.columns[last].texts.where(bool)].all()
        ):
            return places
        logger.warning(
            "%s: column %r is left out. To read it as a tier, rename it.", source, self.header[last]
        )
        return others

    def _by_tier(self, places: list[int], times: _Times) -> _Found:
        starts_s, ends_s, _ = times
        marked = [
            (row, self.header[place], text)
            for row, cells in enumerate(zip(*(self.columns[place].texts for place in places), strict=True))
            for place, text in zip(places, cells, strict=True)
            if text
        ]
        rows, tiers, texts = map(list, list(zip(*marked, strict=True)) or [()] * 3)
        nobody = Texts.repeated("", len(rows))
        found = Annotations(
            Texts.of(tiers),
            starts_s[rows],
            ends_s[rows],
            Texts.of(texts),
            nobody,
            lambda n: self.place(rows[n]),
        )
        made_by = partial(Annotations.recording, tiers=[(self.header[place], "") for place in places])
        return _Found(found, np.array(rows, np.intp), made_by)

    def _times(self, source: Source, hints: Hints, names: list[str], texts: Iterable[str]) -> _Times:
        roles = roles_of(names)
        places = roles["start"], roles["end"] if "end" in roles else roles["duration"]
        cells = [self.columns[place] for place in places]
        named_s = [_named_unit_s(names[place]) for place in places]
        # An end with no unit has its start's, and the other way round.
        stated_s = named_s[0] or named_s[1] or given_unit_s(hints)
        starts, others = times_of(source, cells, self.place, [own or stated_s or 1.0 for own in named_s])
        ends = others if "end" in roles else rounded(starts + others)
        if stated_s or not are_bare_whole_numbers(cells, starts, ends):
            return _Times(starts, ends, stated_s or 1.0)
        unit_s = unit_of_whole_times(source, starts, ends, texts, self.writer)
        return _Times(in_seconds(starts, unit_s), in_seconds(ends, unit_s), unit_s)


def _recording_columns(names: Sequence[str]) -> list[int]:
    """Those that may name recordings. In a table of times alone, `session` is the label or a tier."""
    if is_elan_header(names) or {"wearer", "text"}.isdisjoint(map(role_of, names)):
        return []
    patterns = [_RECORDING, _GROUP] if "wearer" in map(role_of, names) else [_RECORDING]
    return [place for pattern in patterns for place, name in enumerate(names) if pattern.fullmatch(name)]


def is_elan_header(names: Sequence[str]) -> bool:
    """ELAN names the spelling of each time, as in "Begin Time - ss.msec"."""
    return any(name.startswith(("begin_time_hh", "begin_time_ss", "begin_time_msec")) for name in names)


def _named_unit_s(name: str) -> float | None:
    # ELAN's "ss.msec" is seconds.
    if "_ss" in name:
        return 1.0
    unit = re.sub(r"^(start|begin|onset|end|stop|offset|duration)_?(time|offset)?", "", name).split("_")[-1]
    return SECONDS_IN.get(unit)
