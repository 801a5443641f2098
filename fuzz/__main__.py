"""python -m fuzz TARGET FOLDER [--seconds S]: needs atheris. It exits 1 if it found a fault.

FOLDER keeps the corpus from run to run, and one input for each place that raised. `--again` tries those.
"""

import argparse
import logging
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from .targets import TARGETS

_OURS = ["firmware_protocol", "recordings", "edge"]
_MOST_MEMORY_BYTES = 4 << 30
_SLOWEST_CPU_S = 10
_SLICE_S = 60  # instrumented code leaks memory, so each slice has a new process


def fuzz(name: str, folder: Path, seconds: int) -> None:
    import atheris

    with atheris.instrument_imports(include=_OURS):
        target = import_module(f".targets.{name}", __package__)
        for number, seed in enumerate(target.seeds()):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
            target.check(seed)  # what is imported late is instrumented too
    executions, until_s = multiprocessing.RawValue("q"), time.monotonic() + seconds
    for number in count(1):
        if (left_s := math.ceil(until_s - time.monotonic())) <= 0:
            break
        options = [f"-seed={number}", f"-max_total_time={min(left_s, _SLICE_S)}", "-timeout=120"]
        options += ["-rss_limit_mb=0", f"-artifact_prefix={folder}/fault-", str(folder / "corpus")]
        options.append("-report_slow_units=120")  # slowness is judged by processor time, not by the clock
        if not os.fork():
            atheris.Setup([sys.argv[0], *options], partial(_try, target.check, folder, executions))
            atheris.Fuzz()  # it never returns
        os.wait()
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    faults = sorted(path.name for path in folder.glob("fault-*"))
    print(f"{name}: {executions.value} executions in {seconds} s ({cpu_s:.0f} s of CPU)", *faults, sep="\n")
    sys.exit(bool(faults))


def _try(check: Callable[[bytes], int], folder: Path, executions: Any, data: bytes) -> None:
    executions.value += 1
    before_s = time.process_time()
    try:
        check(data)
        assert time.process_time() - before_s < _SLOWEST_CPU_S, "too slow"
    except Exception as error:
        *_, last = (
            one for one in traceback.extract_tb(error.__traceback__) if "-packages" not in one.filename
        )
        kept = folder / f"fault-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if not kept.exists():
            kept.write_bytes(data)


def again(name: str, folder: Path) -> None:
    """Inputs that pass are removed."""
    target = import_module(f".targets.{name}", __package__)
    for path in sorted(folder.glob("fault-*")):
        try:
            target.check(path.read_bytes())
            path.rename(folder / "corpus" / path.name.replace("fault", "mended"))
        except Exception:
            print(path, traceback.format_exc(-3), sep="\n")
    sys.exit(any(folder.glob("fault-*")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()
    (options.folder / "corpus").mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    tempfile.tempdir = str(options.folder.resolve())
    logging.disable()
    warnings.simplefilter("ignore")
    if options.again:
        again(options.target, options.folder)
    fuzz(options.target, options.folder, options.seconds)


main()
