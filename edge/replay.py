"""Recordings through the pipeline, with no link."""

from collections.abc import Iterator, Sequence

from firmware_protocol.errors import InputError
from recordings.arrivals import Step, openings, steps_of
from recordings.recording import Recording

from .fit import FitCheck
from .model import Model
from .pipeline import Pipeline, Results

# Enough work in a step to drown Python's overhead, and little enough to stay in the processor's cache.
_WEARER_SECONDS_A_STEP = 300
_SHORTEST_STEP_S, _LONGEST_STEP_S = 2.0, 100.0


def check_fit(recordings: Sequence[Recording], models: Sequence[Model]) -> None:
    check = FitCheck([model.card for model in models])
    for recording in recordings:
        if not recording.streams:
            raise InputError(
                f"{recording.name}: it holds no signal. List it beside its signals in a manifest."
            )
        check.add(openings(recording.streams), recording.name)
    check.verify(complete=True, strict=True)


def groups_of(recording: Recording) -> dict[str, str]:
    return {wearer: recording.group_of(wearer) for wearer in recording.wearers}


def steps(recording: Recording, step_s: float | None = None) -> Iterator[Step]:
    quickest_s = _WEARER_SECONDS_A_STEP / max(len(recording.wearers), 1)
    return steps_of(recording.streams, step_s or min(max(quickest_s, _SHORTEST_STEP_S), _LONGEST_STEP_S))


def replay(
    recording: Recording, models: Sequence[Model], *, scores: bool = True, step_s: float | None = None
) -> Iterator[tuple[float, Results]]:
    """Results step by step, each with the time that it reaches. Scores' rows index `recording.wearers`."""
    pipeline = Pipeline(models, groups_of(recording), scores=scores)
    now_s = 0.0
    for step in steps(recording, step_s):
        now_s = step.now_s
        yield now_s, pipeline.advance(step)
    yield now_s, pipeline.finish()
