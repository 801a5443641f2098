"""This checkout against an earlier commit, in the same run: the live hub, replay, training and start-up.

    python -m benchmarks.release [hub] [empty_hub] [replay] [training] [start_up] [footprint]

`--commit`, by default the first release, is unpacked in a temporary folder. The same Python runs it on the
same badges, recordings and model files: its own. Each figure is the median of the rounds.
It needs a quiet machine.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from .hub import LINES, at_work
from .hub_runs import HUB, cost_us
from .inputs import TICK_S, hub_ticks, record
from .mosquitto import mosquitto
from .platforms import ROOT

FIRST_TICK_S = 0.07  # the first release's default
# In a small process, since a child's peak memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def python_in(folder):
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P"]


def turncue_in(folder):
    return [*python_in(folder), "-m", "turncue"]


def row(name, before, now):
    before, now = median(before), median(now)
    print(f"{name:52}{before:<10.4g}{now:<10.4g}{now / before:.2f}", flush=True)


def _beside_old_hub(arguments, old, command, name, **options):
    model, old_hub = [str(old / "edge/models/speaking-demo.tflite")], [*turncue_in(old), "run"]
    cases = [(old_hub, FIRST_TICK_S), (command, FIRST_TICK_S), (command, None)]
    for badges in (30, 200):
        with mosquitto() as url:
            rounds = [
                [
                    cost_us(one, badges, model, url, arguments.seconds, tick_s, **options)
                    for one, tick_s in cases
                ]
                for _ in range(arguments.rounds)
            ]
        before, same_tick, default_tick = zip(*rounds, strict=True)
        row(f"us a badge-second: {badges}, {name}, both at 70 ms", before, same_tick)
        row(f"us a badge-second: {badges}, {name}, default ticks", before, default_tick)


def hub(arguments, old):
    _beside_old_hub(arguments, old, HUB, "lines", **LINES)
    _beside_old_hub(arguments, old, HUB, "native")


def empty_hub(arguments, old):
    """No hub on these libraries can cost much less than one that computes nothing."""
    _beside_old_hub(arguments, old, [sys.executable, "-m", "benchmarks.empty_hub"], "empty", **LINES)


def _usage(command):
    """Its processor seconds and peak megabytes."""
    cpu_s, peak_kb = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command]).split()
    return float(cpu_s), float(peak_kb) / 1024


def compare(name, arguments, old, *line):
    """Runs Python with these arguments in each tree by turns."""
    rounds = []
    for folder in (old, ROOT) * arguments.rounds:
        rounds.append(_usage([*python_in(folder), *line]))
        shutil.rmtree(old / "run", ignore_errors=True)
    (before_s, before_mb), (now_s, now_mb) = (zip(*rounds[first::2], strict=True) for first in (0, 1))
    row(f"s: {name}", before_s, now_s)
    row("  peak MB", before_mb, now_mb)


def replay(arguments, old):
    for badges, seconds in ((4, 60), (50, 600)):
        record(recording := old / f"recording-{badges}", *hub_ticks(badges, seconds, TICK_S))
        for names in (["speaking-demo"], ["intention-timing"], ["speaking-demo", "intention-demo"]):
            models = [f"{old}/edge/models/{name}.tflite" for name in names]
            name = f"{badges} x {seconds} s, {' + '.join(names)}"
            compare(
                name, arguments, old, "-m", "turncue", "replay", recording, *(f"--model={m}" for m in models)
            )
        call = f"import turncue; turncue.replay({str(recording)!r}, *{models!r})"
        compare(f"{badges} x {seconds} s, both, turncue.replay", arguments, old, "-c", call)


def training(arguments, old):
    corpus = old / "corpus"
    _usage([*turncue_in(old), "simulate", "--write-corpus", corpus, "--badges", "8", "--seconds", "600"])
    for task, recipe in (("speaking", "motion"), ("intention", "timing"), ("intention", "fused")):
        line = [
            "train",
            task,
            corpus / "manifest.csv",
            "--recipe",
            recipe,
            "--epochs",
            "3",
            "-o",
            old / "run",
        ]
        compare(f"train {task}, {recipe}", arguments, old, "-m", "turncue", *line)


def start_up(arguments, old):
    (labels := old / "labels.csv").write_text("start,end,speaker\n0.5,2,ann\n")
    for line in (["--help"], ["inspect", labels], ["replay", labels, "--model=intention-timing"]):
        compare(f"turncue {line[0]}, with next to no input", arguments, old, "-m", "turncue", *line)
    compare("import turncue, and its reader", arguments, old, "-c", "from turncue import open_recording")


def footprint(arguments, old):
    model, rounds = str(old / "edge/models/speaking-demo.tflite"), []
    for _ in range(arguments.rounds):
        with mosquitto() as first, mosquitto() as second:
            rounds.append([*at_work([*turncue_in(old), "run"], model, first), *at_work(HUB, model, second)])
    before_s, before_mb, now_s, now_mb = zip(*rounds, strict=True)
    row("s until a subscriber sees a hub of 50 badges", before_s, now_s)
    row("  peak MB", before_mb, now_mb)


PARTS = {part.__name__: part for part in (hub, empty_hub, replay, training, start_up, footprint)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--commit", default="ebe5739")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        packages = [path.parent for tree in (Path(folder), ROOT) for path in tree.glob("*/__init__.py")]
        subprocess.run([sys.executable, "-m", "compileall", "-q", *packages], check=True)
        print(f"{'':52}{arguments.commit:10}{'now':10}ratio")
        for name in arguments.parts or PARTS:
            PARTS[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
