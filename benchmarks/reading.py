"""Reading text against pandas.read_csv, memory against length, and how soon endless input is refused.

Run with `python -m benchmarks.reading`. The files are generated, in the layouts of common exports.
"""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from firmware_protocol.errors import InputError
from recordings.inputs import open_input
from recordings.recording import Hints
from recordings.summary import summarise

ROWS = 300_000
REPEATS = 3
BADGES = 50


def tables() -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each layout's table, and the options that pandas writes and reads it with."""
    import pandas as pd

    random = np.random.default_rng(0)
    time_s = np.arange(ROWS) / 100
    axes = pd.DataFrame(random.normal([0, 0, 1], 0.05, (ROWS, 3)), columns=list("xyz"))
    plain = axes.round(6).assign(time=1.7e9 + time_s)
    dates = pd.to_datetime(1_700_000_000_000 + 10 * np.arange(ROWS), unit="ms")
    others = {f"{sensor}_{axis}": plain[axis] for sensor in ("gyro", "mag") for axis in "xyz"}
    return {
        "plain.csv": (plain, {}),
        "gzipped.csv.gz": (plain, {}),
        "full-precision.csv": (axes.assign(time=time_s), {}),
        "decimal-commas.csv": (plain, {"sep": ";", "decimal": ","}),
        "iso-times.csv": (plain.assign(time=dates), {}),
        "iso-times-parsed.csv": (plain.assign(time=dates), {}),
        "with-words.csv": (axes.assign(time=time_s, activity="sitting"), {}),
        "three-sensors.csv": (plain.assign(**others), {}),
        "missing-cells.csv": (plain.assign(x=plain["x"].mask(random.random(ROWS) < 0.001)), {}),
        "voice.csv": (pd.DataFrame({"voice": np.arange(ROWS * 5) // 300 % 2}), {}),
    }


def seconds_taken(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def compare_speed(folder: Path) -> None:
    import pandas as pd

    print("Speed, as a multiple of pandas.read_csv's (best of 3, processor time)")
    for name, (table, options) in tables().items():
        path = folder / name
        table.to_csv(path, index=False, **options)
        hints = Hints(rate_hz=100 if name == "voice.csv" else None)
        ours = partial(lambda *given: summarise(open_input(*given)), path, hints)
        # Unless it is told to parse them, pandas leaves dates as text.
        theirs = partial(pd.read_csv, path, parse_dates=["time"] if "parsed" in name else None, **options)
        ours_s, theirs_s = np.min(
            [(seconds_taken(ours), seconds_taken(theirs)) for _ in range(REPEATS)], axis=0
        )
        print(f"  {name:20} {theirs_s / ours_s:5.2f}   ({ours_s:.3f} s against {theirs_s:.3f} s)")


def read_side_by_side(path: str, copies: int) -> None:
    """Runs in a process of its own, under a cap on memory."""
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 29, 1 << 29))
    start, outcome = time.process_time(), "read"
    try:
        streams = [open_input(path)[0].streams[0] for _ in range(copies)]
        for _ in zip_longest(*(stream.blocks() for stream in streams)):
            pass
    except InputError:
        outcome = "refused"
    # Unlike getrusage's figure, this one is not inherited from the parent process.
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"  {Path(path).name:20} {outcome} in {time.process_time() - start:.2f} s, {peak_kb / 1024:.0f} MB")


def in_own_process(path: Path, copies: int) -> None:
    sys.stdout.flush()
    subprocess.run([sys.executable, "-m", "benchmarks.reading", str(path), str(copies)], check=True)


def compare_memory(folder: Path) -> None:
    print(f"Peak memory of {BADGES} files at 25 Hz, read side by side")
    for hours in (1, 10):
        path = folder / f"{hours}-hours.csv"
        with path.open("w") as file:
            file.write("time,x,y,z\n")
            file.writelines(f"{row / 25},0.0123,-0.0456,0.9876\n" for row in range(hours * 3600 * 25))
        in_own_process(path, BADGES)


def time_refusals(folder: Path) -> None:
    print("Input past the limits")
    (folder / "80-gigabytes.csv.gz").write_bytes(gzip.compress(b"0\n" * 4_000_000) * 10_000)
    (folder / "endless-line.csv").write_text("time,x,y,z\n")
    os.truncate(folder / "endless-line.csv", 1 << 33)
    for name in ("80-gigabytes.csv.gz", "endless-line.csv"):
        in_own_process(folder / name, 1)


if __name__ == "__main__":
    if sys.argv[1:]:
        read_side_by_side(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for measure in (compare_speed, compare_memory, time_refusals):
                measure(Path(scratch))
