"""Speech that starts and stops, cut together from a wearer's speaking and silent clips.

A clip that has one label throughout teaches a model that the last seconds say as much as this one. Such a
model notices the end of speech seconds late.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from firmware_protocol.signals import Signal
from recordings.recording import Block, Recording, stream_of
from training.data.corpus import Take
from turncue_base.arrays import Floats

from .corpus import WindowCorpus
from .truth import Spans, Truth

CLIP_S, _SHORTEST_CLIP_S = 30.0, 8.0
_MOST_CLIPS = 12  # of each wearer and label, so that memory does not grow with their recordings
_TURN_S = (2.0, 8.0)
_TOO_SOON_S = 0.5  # after a cut, to tell what follows it
_STEP_FADES_S = 2.0
# A listener mostly keeps still, so the stillest of this many silent clips is taken.
_CANDIDATES = 3


class MotionClip(NamedTuple):
    values: dict[Signal, Floats]
    activity: str

    @property
    def restlessness(self) -> float:
        return sum(
            float(np.diff(own, axis=0).std()) for one, own in self.values.items() if one.kind == "accel"
        )


def pairs(
    corpus: WindowCorpus, count: int, rng: np.random.Generator
) -> Iterator[tuple[MotionClip, MotionClip]]:
    """A speaking and a silent clip of one wearer and accelerometer. There are none if nobody has both."""
    clips: dict[tuple[str, Signal], tuple[list[MotionClip], list[MotionClip]]] = defaultdict(lambda: ([], []))
    for recording, truths in corpus.takes:
        for wearer, truth in truths.items():
            for accel, speaking, clip in _clips(recording, wearer, truth):
                if len(own := clips[wearer, accel][speaking]) < _MOST_CLIPS:
                    own.append(clip)
    usable = [(talk, silences) for silences, talks in clips.values() if silences for talk in talks]
    for number in islice(cycle(rng.permutation(len(usable))), count):
        talk, silences = usable[number]
        drawn = (silences[at] for at in rng.integers(len(silences), size=_CANDIDATES))
        yield talk, min(drawn, key=lambda clip: clip.restlessness)


def spliced(talk: MotionClip, silence: MotionClip, rng: np.random.Generator) -> Take[Truth]:
    """They take turns. The badge hangs as in the silent clip."""
    cuts_s = np.cumsum([0, *rng.uniform(*_TURN_S, round(CLIP_S / _TURN_S[0]))])
    speaks = (np.arange(len(cuts_s)) + rng.integers(2)) % 2 == 1
    streams = []
    for signal in (signal for signal in talk.values if signal in silence.values):
        length = min(len(clip.values[signal]) for clip in (talk, silence))
        loud, quiet = (clip.values[signal][:length] for clip in (talk, silence))
        loud = loud - loud.mean(axis=0) + quiet.mean(axis=0)
        time_s = np.arange(length) / signal.rate_hz
        turn = cuts_s.searchsorted(time_s, "right") - 1
        values = np.where(speaks[turn, None], loud, quiet)
        if signal.kind == "accel":  # a chest cannot jump to another tilt, so each cut's step is smoothed away
            other = np.where(speaks[turn, None], quiet, loud)
            for cut in np.flatnonzero(np.diff(turn)) + 1:
                fading = np.exp(-time_s[: length - cut, None] / _STEP_FADES_S)
                values[cut:] += (other[cut] - (loud if speaks[turn[cut]] else quiet)[cut]) * fading
        streams.append(stream_of(signal, "spliced", values))
    turns = np.column_stack([cuts_s[:-1] + _TOO_SOON_S, cuts_s[1:]])
    labelled = {label: Spans.of(turns[speaks[:-1] == label].tolist()) for label in (False, True)}
    activities = {clip.activity: labelled[clip is talk] for clip in (talk, silence) if clip.activity}
    return Take(Recording("spliced", streams), {"spliced": Truth(labelled=labelled, activities=activities)})


def _clips(recording: Recording, wearer: str, truth: Truth) -> Iterator[tuple[Signal, bool, MotionClip]]:
    """The start of each labelled part. A wearer with voice activity already starts and stops."""
    if len(truth.observed.start_s) or not truth.labelled:
        return
    blocks = {stream.signal: stream.read() for stream in recording.streams if stream.wearer == wearer}
    if (accel := next((signal for signal in blocks if signal.kind == "accel"), None)) is None:
        return
    for speaking, parts in truth.labelled.items():
        for start_s, end_s in zip(
            np.maximum(parts.start_s, blocks[accel].time_s[0]), parts.end_s, strict=True
        ):
            cut = {one: _between(own, start_s, min(end_s, start_s + CLIP_S)) for one, own in blocks.items()}
            values = {one: own for one, own in cut.items() if len(own) >= _SHORTEST_CLIP_S * one.rate_hz}
            if accel in values:
                doing = (name for name, spans in truth.activities.items() if spans.hold(np.array(start_s)))
                yield accel, speaking, MotionClip(values, next(doing, ""))


def _between(block: Block, start_s: float, end_s: float) -> Floats:
    return block.values[slice(*block.time_s.searchsorted([start_s, end_s]))].copy()
