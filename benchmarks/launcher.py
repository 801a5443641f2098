"""Runs Python code, and writes down what its process spent on starting up, and its peak memory.

    python -m benchmarks.launcher REPORT.json CODE [ARGUMENT...]

Commands import their libraries as they go, so start-up is all but the code's own work: the
interpreter's start and end, and every import.
"""

import builtins
import os
import sys
import threading
import time


def cpu_s() -> float:
    """With that of the workers that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def main() -> None:
    report, code = sys.argv[1:3]
    del sys.argv[1:3]
    imports_s, importing, plain_import = 0.0, set(), builtins.__import__

    def timed_import(*arguments, **options):
        nonlocal imports_s
        if (thread := threading.get_ident()) in importing:
            return plain_import(*arguments, **options)
        importing.add(thread)
        began_s = time.thread_time()
        try:
            return plain_import(*arguments, **options)
        finally:
            imports_s += time.thread_time() - began_s
            importing.remove(thread)

    builtins.__import__, began_s = timed_import, cpu_s()
    try:
        exec(code, {})
    finally:
        work_s = cpu_s() - began_s - imports_s
        # Unlike getrusage's figure, this one is not inherited from the parent process.
        with open("/proc/self/status") as status, open(report, "w") as file:  # noqa: PTH123
            peak_kb = int(status.read().split("VmHWM:")[1].split()[0])
            file.write(f'{{"work_s": {work_s}, "peak_mb": {peak_kb / 1024}}}')


if __name__ == "__main__":
    main()
