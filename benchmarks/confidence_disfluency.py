"""Writes SIMULATED disfluent speech in the form of SEP-28k-E, to exercise the disfluency heads.

    python -m benchmarks.confidence_disfluency FOLDER        # needs espeak-ng
    turncue train disfluency FOLDER/clips.csv -o RUN

Each speaker is an eSpeak voice, and three simulated raters sometimes err. The disfluencies are spliced in,
and far plainer than a person's: a score on them tests the software, and says nothing of real stuttering.
"""

import argparse
import csv
import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE_HZ = 16_000
VOICES = ["m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4", "m5", "f5", "m6", "m7"]
SPLITS = ["train"] * 7 + ["dev"] * 2 + ["test"] * 3
TYPES = ["Block", "Prolongation", "Interjection", "WordRep", "SoundRep"]
SLOTS = ["we they people some", "saw found like need", "many five small those", "maps shoes lamps books"]
FILLERS = ["um", "uh"]
TYPE_SHARE, RATER_ERROR = 0.25, 0.05


def spoken(word: str, voice: str, pitch: int, speed: int) -> np.ndarray:
    command = ["espeak-ng", "--stdout", "-v", f"en-us+{voice}", "-p", str(pitch), "-s", str(speed), word]
    samples, rate_hz = soundfile.read(
        io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)
    )
    loud = np.flatnonzero(np.abs(samples) > 0.01)
    return soxr.resample(samples[loud[0] : loud[-1]], rate_hz, RATE_HZ)


def with_type(kind: str, word: np.ndarray, filler: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def pause(least_s: float, most_s: float) -> np.ndarray:
        return np.zeros(int(rng.uniform(least_s, most_s) * RATE_HZ))

    onset = int(rng.uniform(0.08, 0.13) * RATE_HZ)
    if kind == "Prolongation":
        # Overlapping grains from the word's first sound hold it without changing its pitch.
        grain, starts = 640, np.linspace(0, onset, rng.integers(20, 35)).astype(int)
        held = np.zeros((len(starts) + 1) * grain // 2)
        for place, start in enumerate(starts):
            held[place * grain // 2 :][:grain] += word[start : start + grain] * np.hanning(grain)
        return np.concatenate([held, word[onset:]])
    before = {
        "Block": [word[: onset // 3], pause(0.5, 0.9)],
        "Interjection": [filler, pause(0.03, 0.12)],
        "WordRep": [word, pause(0.03, 0.12)],
        "SoundRep": [word[:onset], pause(0.04, 0.1)] * rng.integers(2, 4),
    }
    return np.concatenate([*before[kind], word])


def write_corpus(folder: Path, clips_each: int, seed: int = 0) -> Path:
    rng, rows = np.random.default_rng(seed), []
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    for episode, (voice, split) in enumerate(zip(VOICES, SPLITS, strict=True)):
        pitch, speed = rng.integers(35, 65), rng.integers(175, 215)
        said = {word: spoken(word, voice, pitch, speed) for word in [*" ".join(SLOTS).split(), *FILLERS]}
        for clip in range(clips_each):
            words = [said[rng.choice(slot.split())] for slot in SLOTS]
            present = rng.random(len(TYPES)) < TYPE_SHARE
            present[np.flatnonzero(present)[len(SLOTS) :]] = False
            for kind, place in zip(np.array(TYPES)[present], rng.permutation(len(SLOTS)), strict=False):
                words[place] = with_type(kind, words[place], said[rng.choice(FILLERS)], rng)
            samples = np.pad(np.concatenate(words), RATE_HZ // 5)
            with soundfile.SoundFile(
                folder / "clips" / f"eSpeak_{episode}_{clip}.wav", "w", RATE_HZ, 1
            ) as file:
                file.comment = "simulated"
                file.write(0.7 * samples + rng.normal(0, rng.uniform(0.0005, 0.004), len(samples)))
            votes = (present ^ (rng.random((3, len(TYPES))) < RATER_ERROR)).sum(axis=0)
            rows.append(["eSpeak", episode, clip, f"espeak-{voice}", split, *votes])
    with (folder / "clips.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Show", "EpId", "ClipId", "speaker", "SEP28k-E", *TYPES], *rows])
    return folder / "clips.csv"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips-each", type=int, default=50)
    arguments = parser.parse_args()
    print(write_corpus(arguments.folder, arguments.clips_each))
