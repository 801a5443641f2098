"""Public corpora, read as they are published, in place of a manifest."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from recordings.files import NO_HINTS, read_source, source_at
from recordings.recording import Part, Recording
from recordings.source import Source
from recordings.tables.cells import number
from recordings.tables.rows import find_header, folded, named_rows, plain_name
from turncue_base.errors import InputError

from .disfluency import DISPUTED, FLUENT, TYPES

log = logging.getLogger(__name__)

_AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3")
_WAV_HEADER = 44
_RATERS = 3
_CLIP = ("show", "epid", "clipid")
_VOTES = dict(zip(("block", "prolongation", "interjection", "wordrep", "soundrep"), TYPES, strict=True))
_FAULTS = ("unsure", "pooraudioquality", "difficulttounderstand", "music", "nospeech")
_SPLITS = {"": "", "train": "train", "dev": "validation", "test": "test"}

# Each corpus's file names, and its codes for the emotions in the order of `_EMOTIONS`.
_EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
_ACTED = {
    "ravdess": (
        r"03-01-(?P<emotion>\d\d)(-\d\d){3}-(?P<person>\d\d)",
        ("01", "02", "03", "04", "05", "06", "07", "08"),
    ),
    "savee": (
        r"(?P<person>dc|je|jk|kl)_(?P<emotion>[a-z]{1,2})\d\d",
        ("n", None, "h", "sa", "a", "f", "d", "su"),
    ),
    # One of its files says OA for OAF. "ps" is pleasant surprise.
    "tess": (
        r"(?P<person>[oy]a)f?_[a-z]+_(?P<emotion>[a-z]+)",
        ("neutral", None, "happy", "sad", "angry", "fear", "disgust", "ps"),
    ),
}
# The paper's mapping. It uses no other emotions, nor SAVEE's surprise.
_STRESS = dict.fromkeys(("neutral", "calm", "happy"), "low") | dict.fromkeys(
    ("sad", "angry", "surprised"), "high"
)


@dataclass(frozen=True)
class VoteRules:
    """`votes` of the three raters must agree that a type is there, or that it is not."""

    votes: int = 2
    keep_unclear: bool = False
    # Where the clips are. By default, anywhere under the table's folder.
    clips: Path | None = None


USUAL_RULES = VoteRules()


class VotedClip(NamedTuple):
    """`name` is the audio file's, without its suffix."""

    name: str
    part: Part


class ActedClip(NamedTuple):
    name: str
    corpus: str
    person: str
    emotion: str


def is_vote_table(path: Path) -> bool:
    return path.is_file() and find_header(Source(path).head_lines, _has_votes) is not None


def voted(path: Path, rules: VoteRules) -> list[VotedClip]:
    """The clips of a SEP-28k, SEP-28k-E or FluencyBank table that pass the rules, with their labels."""
    header, rows = named_rows(source_at(path), _has_votes)
    names, listed, spellings = [_key(name) for name in header], [], dict[str, str]()
    for line, cells in rows:
        row, place = dict(zip(names, cells, strict=True)), f"{path}, line {line}"
        counts = {name: number(row.get(name, "0")) for name in (*_VOTES, *_FAULTS)}
        if wrong := [name for name, count in counts.items() if count not in range(_RATERS + 1)]:
            raise InputError(
                f"{place}: {wrong[0]} is {row[wrong[0]]!r}. Write a count of votes, 0 to {_RATERS}."
            )
        if (split := _SPLITS.get(row.get("sep28ke", "").casefold())) is None:
            raise InputError(f"{place}: SEP28k-E is {row['sep28ke']!r}. Write train, dev or test.")
        if rules.keep_unclear or not any(counts[name] for name in _FAULTS):
            votes = {kind: counts[name] or 0 for name, kind in _VOTES.items()}
            found = [
                kind + DISPUTED * (n < rules.votes) for kind, n in votes.items() if _RATERS - n < rules.votes
            ]
            # With no speaker named, an episode stands for one. Those of SEP-28k-E may lie in several splits.
            person = row.get("speaker") or "_".join(filter(None, (row["show"], row["epid"], split)))
            person = spellings.setdefault(folded(person), person)
            part = Part(
                person, label=";".join(found) or FLUENT, split=split, categories={"show": row["show"]}
            )
            listed.append(VotedClip("_".join(row[name] for name in _CLIP), part))
    return listed


def read_vote_table(path: Path, rules: VoteRules) -> list[Recording]:
    listed, folder = voted(path, rules), rules.clips or path.parent
    # Some episodes are no longer online, and the corpus's own script leaves their clips out, or empty.
    files = {_unpadded(file.stem): file for file in _audio_under(folder) if file.stat().st_size > _WAV_HEADER}
    found = [(files[_unpadded(name)], part) for name, part in listed if _unpadded(name) in files]
    if not found:
        raise InputError(
            f"{path}: {len(listed):,} clips pass the rules, but the audio of none is under {folder}. Fetch "
            "it with the corpus's own scripts, as Show_EpId_ClipId.wav, and give its folder as --clips."
        )
    log.info("%s: %d clips pass the rules, and %d of them have audio.", path, len(listed), len(found))
    return [_recording(file, folder, part) for file, part in found]


def read_emotion_folder(folder: Path) -> list[Recording]:
    """RAVDESS, SAVEE and TESS, however they are nested, labelled for stress. Each clip counts once."""
    found = {}
    for file in _audio_under(folder):
        clip = _acted(file)
        if clip and clip.emotion in _STRESS and (clip.corpus, clip.emotion) != ("savee", "surprised"):
            part = Part(clip.person, label=_STRESS[clip.emotion], categories={"corpus": clip.corpus})
            found[clip.name] = file, part
    if not found:
        raise InputError(f"{folder}: no file in it is named as in RAVDESS, SAVEE or TESS. Give a manifest.")
    return [_recording(file, folder, part) for file, part in found.values()]


def emotion_of(file_name: str, part: Part) -> str:
    """A manifest's `emotion`, or else the one in the name of a file of RAVDESS, SAVEE or TESS, or nothing."""
    for column, value in part.categories.items():
        if plain_name(column) == "emotion" and value:
            return folded(value)
    clip = _acted(Path(part.audio_file)) or _acted(Path(file_name))
    return clip.emotion if clip else ""


def _acted(file: Path) -> ActedClip | None:
    for name in (file.stem.casefold(), f"{file.parent.name}_{file.stem}".casefold()):
        for corpus, (pattern, codes) in _ACTED.items():
            if (match := re.fullmatch(pattern, name)) and match["emotion"] in codes:
                emotion = _EMOTIONS[codes.index(match["emotion"])]
                return ActedClip(name, corpus, corpus + match["person"], emotion)
    return None


def _has_votes(names: list[str]) -> bool:
    return {*_CLIP, *_VOTES} <= set(map(_key, names)) and "path" not in names


def _key(name: str) -> str:
    return plain_name(name).replace("_", "")


def _unpadded(name: str) -> str:
    """A spreadsheet turns FluencyBank's episode 010 into 10."""
    return re.sub(r"_0+(?=\d)", "_", name.casefold())


def _audio_under(folder: Path) -> Iterator[Path]:
    return (
        file for file in sorted(folder.rglob("[!.]*")) if file.suffix.lower() in _AUDIO and file.is_file()
    )


def _recording(file: Path, folder: Path, part: Part) -> Recording:
    streams = [
        replace(stream, wearer=part.wearer) for stream in read_source(source_at(file), NO_HINTS)[0].streams
    ]
    return Recording(file.relative_to(folder).as_posix(), streams, parts=[part])
