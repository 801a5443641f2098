"""Replaying a fleet through both demo models, and utterances through theirs. Every event is written."""

from pathlib import Path

import numpy as np

import turncue
from recordings.signal_files import write_signals

from .. import baselines
from ..inputs import MODELS, bundled, conversation, corpus, hub_recording
from ..timing import Case, alone, call, command, generated

BADGES = 50
AGAINST = "reading, and LiteRT alone"


@generated()
def tables(folder: str, badges: int, seconds: int) -> None:
    write_signals([conversation(badges, seconds)], Path(folder))


def fleet(name: str, size: int, unit: str, path_of, wearer_s) -> Case:
    return Case(
        name,
        size,
        unit,
        lambda n: command("replay", path_of(n), *(f"--model={model}" for model in MODELS)),
        AGAINST,
        lambda n: alone(baselines.read_and_invoke, path_of(n), wearer_s(n), *map(bundled, MODELS)),
    )


def replay_array(seconds: int) -> None:
    voice = turncue.recording_of(np.arange(100 * seconds) % 1000 < 400, kind="voice", rate_hz=100)
    assert turncue.replay(voice, "intention-timing").events


_LENGTH = f"s of {BADGES} badges"

CASES = [
    fleet("replay a recording", 60, _LENGTH, lambda n: hub_recording(BADGES, n), lambda n: BADGES * n),
    fleet(
        "replay CSV files", 60, _LENGTH, lambda n: f"{tables(BADGES, n)}/manifest.csv", lambda n: BADGES * n
    ),
    fleet("replay more badges", BADGES, "badges, 60 s", lambda n: hub_recording(n, 60), lambda n: 60 * n),
    Case(
        "recording_of, turncue.replay",
        360,
        "s",
        lambda n: call(replay_array, n),
        "LiteRT alone",
        lambda n: call(baselines.invoke, n, bundled("intention-timing")),
    ),
    Case(
        "replay utterances",
        20,
        "s of 4 people",
        lambda n: command("replay", corpus(4, n, "addressee"), "--model=addressee-demo"),
        "eGeMAPS",
        lambda n: alone(baselines.egemaps, corpus(4, n, "addressee"), False),
        ("opensmile",),
    ),
]
