"""python -m fuzz TARGET FOLDER [--seconds S]: needs atheris. It exits 1 if it found a fault.

FOLDER keeps the corpus from run to run, and one input for each place that raised. `--again` tries those.
"""

import argparse
import gc
import logging
import os
import resource
import sys
import tempfile
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path

from .targets import TARGETS

_OURS = ["firmware_protocol", "recordings", "edge"]
_MOST_MEMORY_BYTES = 4 << 30
_SLOWEST_CPU_S = 10
_COLLECT_EVERY = 200  # each execution leaves a whole pipeline behind, in cycles


def fuzz(name: str, folder: Path, seconds: int) -> None:
    import atheris

    with atheris.instrument_imports(include=_OURS):
        target = import_module(f".targets.{name}", __package__)
        for number, seed in enumerate(target.seeds()):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
            target.check(seed)  # what is imported late is instrumented too
    gc.freeze()
    started_s, started_cpu_s, executions = time.monotonic(), time.process_time(), 0

    def try_one(data: bytes) -> None:
        nonlocal executions
        executions, before_s = executions + 1, time.process_time()
        if not executions % _COLLECT_EVERY:
            gc.collect()
        try:
            target.check(data)
            assert time.process_time() - before_s < _SLOWEST_CPU_S, "too slow"
        except Exception as error:
            places = [
                one
                for one in traceback.extract_tb(error.__traceback__)
                if "site-packages" not in one.filename
            ]
            place = f"{type(error).__name__}-{Path(places[-1].filename).stem}-{places[-1].lineno}"
            if not (kept := folder / f"fault-{place}").exists():
                kept.write_bytes(data)
        if time.monotonic() > started_s + seconds:
            faults = sorted(path.name for path in folder.glob("fault-*"))
            cpu_s = time.process_time() - started_cpu_s
            print(
                f"{name}: {executions} executions in {seconds} s ({cpu_s:.0f} s of CPU)",
                *faults,
                sep="\n",
                flush=True,
            )
            os._exit(bool(faults))  # libFuzzer would take any exception for a crash

    options = ["-seed=1", "-timeout=120", "-rss_limit_mb=0", f"-artifact_prefix={folder}/fault-"]
    atheris.Setup([sys.argv[0], *options, str(folder / "corpus")], try_one)
    atheris.Fuzz()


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
