"""The hub's pipeline in the user's own process."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from edge.events import Event
from edge.inference.card import Card
from edge.inference.compatibility import CompatibilityCheck, mismatch
from edge.pipeline.core import Core, Progress
from edge.pipeline.lockstep import Lockstep, PushedStream
from edge.pipeline.results import Scores
from edge.utterances.judging import judge_cut
from edge.windows.inputs import HOP_S, Input
from edge.windows.voice_sources import is_audible
from firmware_protocol.gravity import could_be_gravity, lasting_g
from firmware_protocol.signals import AXES, Signal, channel_names, standard_unit
from recordings.arrivals import Opened
from recordings.formats.audio import Int32Range
from turncue_base.arrays import Floats
from turncue_base.errors import InputError

from .api import loaded
from .opening import at_full_scale, check_channels, check_signal

_FIRST_DETECTED_STREAM = 1 << 40
_CURRENT_FOR_S = 1.0
_GRAVITY_WITHIN_S = 3.0
# Audio may begin quietly, so one push does not show its range.
_INT32_RANGE_WITHIN_S = 3.0


class _LiveInput:
    """One signal of one wearer, and the checks on what is pushed to it."""

    def __init__(self, stream: PushedStream, factor: float, needs_gravity: bool) -> None:
        self.stream, self._factor, signal = stream, factor, stream.opened.signal
        self._is_audio = signal.kind == "audio" and not signal.unit
        self._is_voice = signal.kind == "voice"
        self._int32_range = Int32Range()
        self._shapes = ((), (1,)) if stream.channels == 1 else ((stream.channels,),)
        # The latest acceleration, until gravity has shown in it.
        self._unproven: Floats | None = np.empty((0, stream.channels)) if needs_gravity else None

    def checked(self, samples: ArrayLike) -> bytes:
        """As float32 in the standard unit."""
        try:
            given = np.asarray(samples)
            if given.dtype.kind not in "biuf":
                raise TypeError
        except (ValueError, TypeError):
            hint = ". For 16-bit PCM, that is np.frombuffer(data, np.int16)" * isinstance(samples, bytes)
            raise self._refusal(f"give numbers, as an array or a list{hint}") from None
        values = given.astype(np.float32, copy=False)
        is_one_sample = values.shape == self._shapes[0]
        if not (values.shape[1:] in self._shapes or is_one_sample or values.shape == (0,)):
            raise self._refusal(
                f"give (samples, {self.stream.channels}) values, and not {values.shape}, or tell `add` its "
                "`channels`"
            )
        if given.dtype.kind == "f" and not math.isfinite(np.vdot(values, values)):
            raise self._refusal(
                "give finite values. For a gap, leave it out and give the next push's `time_s`"
            )
        # On a few samples, argmin and argmax take a fraction of the time of min and max.
        if self._is_voice and values.size:
            if values.item(values.argmin()) < 0 or values.item(values.argmax()) > 1:
                raise self._refusal('give values from 0 to 1. For sound, tell `add` that its kind is "audio"')
        elif self._is_audio and values.size:
            values = at_full_scale(values, given.dtype)
            if given.dtype == np.int32:
                self._int32_range.add(values.reshape(-1, self.stream.channels))
                if self._int32_range.doubtful_samples >= _INT32_RANGE_WITHIN_S * self.stream.rate_hz:
                    raise self._refusal(Int32Range.FAULT)
        if self._factor != 1:
            values = values * np.float32(self._factor)
        if self._unproven is not None and values.any():
            self._look_for_gravity(np.vstack([self._unproven, values]))
        return values.tobytes()

    def _look_for_gravity(self, accel: Floats) -> None:
        enough = math.ceil(_GRAVITY_WITHIN_S * self.stream.rate_hz)
        self._unproven = accel[-enough:]
        if len(accel) < enough:
            return
        if not could_be_gravity(sizes_g := lasting_g(accel, self.stream.rate_hz)).any():
            raise self._refusal(
                f"the model needs acceleration with gravity, which averages 1 g, and this averages "
                f"{np.median(sizes_g):.2g} g. Tell `add` its `unit`, such as m/s2"
            )
        self._unproven = None

    def _refusal(self, remedy: str) -> InputError:
        opened = self.stream.opened
        return InputError(f"The {opened.signal.kind} of {opened.wearer!r}: {remedy}.")


class Live:
    """Push samples, and get events. It has no broker, thread or clock: time is counted in samples.

    Streams advance together, so events come from the push that brings the last of them up to that time. One
    that falls more than `patience_s` behind is not waited for.
    """

    def __init__(self, *models: str | Path | Iterable[str | Path], patience_s: float = 2.0) -> None:
        if not patience_s > 0:
            raise InputError(f"patience_s cannot be {patience_s}. Give seconds above 0.")
        self._models = loaded(models)
        self._cards = [model.card for model in self._models]
        self._core = Core(self._models, {}, _FIRST_DETECTED_STREAM, scores=True)
        self._compatibility = CompatibilityCheck(self._cards, live=True)
        self._lockstep, self._numbers = Lockstep(patience_s), count()
        self._inputs: dict[str, dict[str, _LiveInput]] = {}
        # The latest steps' scores, each with the time that it reached.
        self._scores: deque[tuple[float, list[Scores]]] = deque()
        self._is_verified, self._is_closed = True, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.close()

    def add(
        self,
        wearer: str,
        *,
        kind: str,
        rate_hz: float,
        group: str | None = None,
        unit: str | None = None,
        channels: int | None = None,
        simulated: bool = False,
    ) -> None:
        """A signal of this wearer's, which begins now. Call it again for another `kind`."""
        self._check_open()
        check_signal(kind, rate_hz)
        own = self._inputs.get(wearer, {}) if _is_name(wearer) else None
        if own is None or not (group is None or _is_name(group)):
            raise InputError("Give the wearer, and any group, as text that is not empty.")
        if kind in own:
            raise InputError(f"{wearer!r} has {kind} already. `remove` them first, or give another kind.")
        old_group = self._core.pipeline.index.groups[wearer] if own else None
        if own and group not in (None, old_group):
            raise InputError(f"{wearer!r} is in the group {old_group!r}. Use `move` to change that.")
        if channels is None:
            channels = len(AXES) if channel_names(kind, len(AXES)) == AXES else 1
        check_channels(kind, channels)
        unit, factor = standard_unit(kind, unit or ("g" if kind == "accel" else ""))
        signal = Signal(kind, channel_names(kind, int(channels)), unit, float(rate_hz))
        is_read = any(spec.kind == kind for card in self._cards for spec in card.inputs)
        if kind == "audio" and not (is_audible(signal) or is_read):
            raise InputError(f"Speech cannot be found in audio at {rate_hz:g} Hz. Give 8000 Hz or more.")
        opened = Opened(next(self._numbers), wearer, signal, simulated)
        streams = [*(one.stream.opened for one in own.values()), opened]
        for card in self._cards:
            if (fault := mismatch(card, streams, self._cards)) and fault.meant:
                raise InputError(f"Wearer {wearer!r}: the model {card.name!r} cannot run: {fault.reason}.")
        reads_motion = any(
            isinstance(spec, Input) and spec.needs_gravity for card in self._cards for spec in card.inputs
        )
        if not own:
            self._core.regroup({wearer: group or "default"}, (), self.time_s)
        stream = self._lockstep.open(opened, self._samples_a_hop(signal))
        added = _LiveInput(stream, factor, reads_motion and (kind, unit) == ("accel", "g"))
        self._inputs[wearer] = own | {kind: added}
        self._compatibility.add([opened])
        self._is_verified = False

    def push(
        self, wearer: str, samples: ArrayLike, *, kind: str | None = None, time_s: float | None = None
    ) -> list[Event]:
        """`samples` are (samples,) or (samples, channels), and follow on from the last ones.

        After a gap, or for a device with a clock of its own, `time_s` says when the first was sensed.
        """
        own = self._of(wearer)
        if kind is None and len(own) == 1:
            (target,) = own.values()
        elif kind in own:
            target = own[kind]
        else:
            raise InputError(f"{wearer!r} has {' and '.join(own)}. Give one of those as `kind`.")
        if time_s is not None and not 0 <= time_s < math.inf:
            raise InputError(f"time_s cannot be {time_s}. Give seconds since the start.")
        if not self._is_verified:
            if not (self._cards or any("voice" in one or "audio" in one for one in self._inputs.values())):
                raise InputError("With no model, only voice or audio gives events. Give `Live` a model.")
            self._compatibility.verify(complete=True, strict=False)
            self._is_verified = True
        values = target.checked(samples)
        if values and self._lockstep.push(target.stream, values, time_s):
            return self._advance(self._lockstep.due_s())
        return []

    def move(self, wearer: str, group: str) -> None:
        """From now on they talk with this group."""
        self._of(wearer)
        if not _is_name(group):
            raise InputError("Give the group as text that is not empty.")
        self._core.regroup({wearer: group}, (), self.time_s)

    def remove(self, wearer: str) -> list[Event]:
        """Gives their last events. If they were speaking, those say that they have stopped."""
        streams = [one.stream for one in self._of(wearer).values()]
        events = self._advance(max(stream.next_s for stream in streams))
        for stream in streams:
            self._lockstep.close(stream)
        del self._inputs[wearer]
        self._core.regroup({}, {wearer}, self.time_s)
        return events + self._advance(self._lockstep.due_s())

    def close(self) -> list[Event]:
        """Gives the events that were still open: the last outcomes and utterances."""
        if self._is_closed:
            return []
        events = self._advance(max((stream.next_s for stream in self._lockstep.streams), default=0.0))
        self._is_closed, self._inputs = True, {}
        return events + self._events_of(self._core.finish())

    @property
    def time_s(self) -> float:
        """How far every stream has been scored."""
        return self._lockstep.now_s

    @property
    def scores(self) -> dict[tuple[str, str], float]:
        """The latest probability for each (wearer, task). One that is over a second old is left out."""
        wearers, latest = self._core.pipeline.index.wearers, {}
        for scores in (scores for _, step in self._scores for scores in step):
            kept = scores.time_s >= self.time_s - _CURRENT_FOR_S
            for row, probability in zip(
                scores.row[kept].tolist(), scores.probability[kept].tolist(), strict=True
            ):
                latest[wearers[row], scores.task] = probability
        return {key: probability for key, probability in latest.items() if key[0] in self._inputs}

    def _samples_a_hop(self, signal: Signal) -> int:
        """Voice activity is read once a hop. Any sample of a signal that is filtered may complete one."""
        samples = round(signal.rate_hz * HOP_S, 6)
        usual_hops = all(card.hop_s == HOP_S for card in self._cards if isinstance(card, Card))
        return int(samples) if signal.kind == "voice" and usual_hops and samples == int(samples) > 0 else 1

    def _advance(self, until_s: float) -> list[Event]:
        events, now_s = [], -math.inf
        while now_s < until_s:
            arrivals, now_s = self._lockstep.step(until_s)
            progress = self._core.advance(arrivals, now_s)
            events += self._events_of(progress)
            if progress.results.scores:
                self._scores.append((now_s, progress.results.scores))
                while self._scores[0][0] < now_s - _CURRENT_FOR_S:
                    self._scores.popleft()
        return events

    def _events_of(self, progress: Progress) -> list[Event]:
        if not progress.cuts:
            return progress.results.events
        judged = [one for cut in progress.cuts for one in judge_cut(self._core.utterance_models, cut)]
        return sorted(
            [*progress.results.events, *self._core.events_of(judged)], key=lambda event: event.time_s
        )

    def _of(self, wearer: str) -> dict[str, _LiveInput]:
        if (own := self._inputs.get(wearer)) is None:
            self._check_open()
            raise InputError(f"There is no wearer {wearer!r}. `add` them first.")
        return own

    def _check_open(self) -> None:
        if self._is_closed:
            raise InputError("This Live has been closed. Make a new one.")


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)
