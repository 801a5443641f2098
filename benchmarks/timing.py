"""A case, and the ways to take its processor time: here, or in a process of its own."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache, wraps
from importlib.util import find_spec
from itertools import count
from typing import NamedTuple

_MOST_REPEATS, _ENOUGH_S = 7, 1.0
_numbers = count()


class Cost(NamedTuple):
    """Only a process has a start-up, which is part of `cpu_s`, and a peak."""

    cpu_s: float
    start_up_s: float = 0.0
    peak_mb: float = 0.0

    @property
    def work_s(self) -> float:
        return self.cpu_s - self.start_up_s


class Case(NamedTuple):
    """`ours` and `baseline` are handed a size. A case with no `unit` has no input that could grow."""

    name: str
    size: int
    unit: str
    ours: Callable[[int], Cost]
    against: str = ""
    baseline: Callable[[int], Cost] | None = None
    # Programs, system libraries or Python packages.
    needs: tuple[str, ...] = ()

    def absent(self) -> str:
        path = f"{os.environ.get('PATH', '')}:/usr/sbin"
        return ", ".join(
            name
            for name in self.needs
            if not (shutil.which(name, path=path) or find_spec(name) or find_library(name))
        )


def fresh(suffix: str = "") -> str:
    """An unused name in the working folder, which the runner removes."""
    return f"{next(_numbers)}{suffix}"


def generated(suffix: str = ""):
    """Turns `write(path, *arguments)` into `path_for(*arguments)`, which writes only the first time."""

    def decorate(write):
        @cache
        @wraps(write)
        def path_for(*arguments) -> str:
            write(path := fresh(suffix), *arguments)
            return path

        return path_for

    return decorate


def call(function, *arguments, **options) -> Cost:
    """The best of several calls, so that the first one's imports do not count."""
    gc.collect()
    gc.freeze()  # or a full collection would also walk what earlier cases left
    taken_s: list[float] = []
    while len(taken_s) < 2 or (len(taken_s) < _MOST_REPEATS and sum(taken_s) < _ENOUGH_S):
        began_s = time.process_time()
        function(*arguments, **options)
        taken_s.append(time.process_time() - began_s)
    return Cost(min(taken_s))


def python(code: str, *arguments, stop_after_s: float | None = None, statuses=(0,)) -> Cost:
    """Runs the code in a new process, which is asked to stop after a while if it would not by itself."""
    with tempfile.NamedTemporaryFile() as report, tempfile.TemporaryFile("w+") as errors:
        line = [sys.executable, "-m", "benchmarks.launcher", report.name, code, *map(str, arguments)]
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=errors)
        if stop_after_s:
            time.sleep(stop_after_s)
            os.kill(process.pid, signal.SIGTERM)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            errors.seek(0)
            raise ChildProcessError(f"{line[4:]} gave {process.returncode}:\n{errors.read()[-2000:]}")
        cpu_s, own = usage.ru_utime + usage.ru_stime, json.load(report)
        return Cost(cpu_s, cpu_s - own["work_s"], own["peak_mb"])


def command(*arguments, **options) -> Cost:
    return python("from turncue.cli import main; main()", *arguments, **options)


def alone(function, *arguments) -> Cost:
    """Calls a module's function in a new process."""
    return python(f"from {function.__module__} import {function.__name__} as work; work(*{arguments!r})")
