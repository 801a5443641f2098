"""How fast a fleet's recording replays on one core, and whether memory grows with its length.

    python benchmarks/replay.py [--badges 50] [--minutes 60] [--times 10] [--format mcap csv]

Each badge has 25 Hz acceleration and 100 Hz voice activity, all simulated, and both demo models run.
Each replay is the command itself in a process of its own, start-up included, writing every event.
The MCAP recordings repeat two minutes of talk. The long manifest lists the short one's files again and
again, end to end.
"""

import argparse
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

MODELS = ("speaking-demo", "intention-demo")
KINDS = ("accel", "voice")
LOOP_S = 120


def conversation(badges, seconds):
    from simulator.cast import playable
    from simulator.conversation import generate

    return playable([generate(badges, seconds, seed=0)], KINDS)[0]


def write_mcap(folder: Path, badges: int, seconds: float) -> None:
    from edge.model import Model
    from edge.pipeline import Pipeline
    from edge.recorder import Recorder
    from simulator.ticks import config_of, ticks_of

    talk, models = conversation(badges, LOOP_S), [Model.load(name) for name in MODELS]
    pipeline = Pipeline(models, talk.groups)
    loop = [(tick, pipeline.advance(tick.step()).events) for tick in ticks_of(talk, 1.0)]
    recorder = Recorder(folder, config_of(talk), models, time.time())
    for tick, events in itertools.takewhile(lambda entry: entry[0].now_s <= seconds, repeated(loop)):
        recorder.take(tick, events)
        recorder.write()
    recorder.close(seconds)


def repeated(loop) -> Iterator:
    from msgspec.structs import replace

    from recordings.arrivals import Stamped

    yield from loop
    for later_s in itertools.count(LOOP_S, LOOP_S):
        for tick, events in loop:
            entries = []
            for packets, *times_s in (entry for entry in tick.entries if isinstance(entry, Stamped)):
                rate_hz = 25 if packets.values.shape[1] == 3 else 100
                moved = packets._replace(
                    first=packets.first + later_s * rate_hz, badge_time_s=packets.badge_time_s + later_s
                )
                entries.append(Stamped(moved, *(time_s + later_s for time_s in times_s)))
            moved_events = [replace(event, time_s=event.time_s + later_s) for event in events]
            yield tick._replace(entries=entries, now_s=tick.now_s + later_s), moved_events


def write_csv(folder: Path, badges: int, seconds: float, times: int) -> None:
    from recordings.signal_files import write_signals

    write_signals([conversation(badges, seconds)], folder)
    header, *rows = (folder / "manifest.csv").read_text().splitlines()
    again = [f"{row.rpartition(',')[0]},{n * seconds},{seconds}" for n in range(times) for row in rows]
    (folder / "long.csv").write_text("\n".join([f"{header},end_s", *again]))


def in_child(function, *arguments) -> None:
    """A child inherits its parent's peak memory, so the parent must stay small."""
    if (pid := os.fork()) == 0:
        function(*arguments)
        os._exit(0)
    if os.waitpid(pid, 0)[1]:
        sys.exit("The input could not be written.")


def measure(name: str, path: Path, seconds: float) -> float:
    command = [sys.executable, "-m", "turncue", "replay", str(path), *(f"--model={one}" for one in MODELS)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    events = sum(1 for _ in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    if status or not events:
        sys.exit(f"The replay of {path} failed.")
    cpu_s, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(
        f"{name:5} {seconds / 3600:5.2f} h  {cpu_s:7.1f} s of CPU  {seconds / cpu_s:5.0f} x real time  "
        f"{peak_mb:5.0f} MB peak  {events:,} events",
        flush=True,
    )
    return peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--badges", type=int, default=50)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--times", type=int, default=10, help="how much longer the long run is; 1 skips it")
    parser.add_argument("--format", nargs="+", choices=("mcap", "csv"), default=("mcap", "csv"))
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    seconds, badges, times = options.minutes * 60, options.badges, options.times
    for name in options.format:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if name == "csv":
                in_child(write_csv, folder, badges, seconds, times)
                short, long = folder / "manifest.csv", folder / "long.csv"
            else:
                in_child(write_mcap, short := folder / "short", badges, seconds)
                long = folder / "long"
            peak_mb = measure(name, short, seconds)
            if times > 1:
                if name == "mcap":
                    in_child(write_mcap, long, badges, seconds * times)
                ratio = measure(name, long, seconds * times) / peak_mb
                print(f"{name:5} {times} times the length takes {ratio:.2f} times the memory", flush=True)


if __name__ == "__main__":
    main()
