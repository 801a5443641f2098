"""Times every command and the Python interface, on an input and on one ten times as large.

    python -m benchmarks [PART...] [--only TEXT] [--scale X]

benchmarks/README.md explains the columns. It exits 1 if a case fails, or grows faster than its input.
"""

import argparse
import compileall
import contextlib
import os
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from .timing import Case, Cost

# Each but `hub` is a module in parts/, with a table of CASES.
PARTS = ("startup", "links", "drivers", "files", "recording", "replay", "live", "models", "studies", "hub")
ROOT = Path(__file__).resolve().parents[1]
TIMES = 10
# Caches and a busy machine add up to a half. Quadratic work gives 100.
MOST_GROWTH = 15
_ROW = "{:34}{:>22}{:>9}{:>9}{:>9}{:>8}{:>12}{:>7}  {}"
_HEADINGS = ("small input", "small", "large", "start-up", "growth", "peak MB", "speed", "against")


def growth(small: Cost, large: Cost) -> float:
    return large.work_s / small.work_s


def row(case: Case, size: int, costs: list[Cost], baseline: Cost | None) -> str:
    small, large = costs[0], costs[-1]
    sized = len(costs) > 1
    return _ROW.format(
        case.name,
        f"{size:,} {case.unit}" if sized else "",
        f"{small.cpu_s:.3g}",
        f"{large.cpu_s:.3g}" if sized else "",
        f"{large.start_up_s:.3g}" if large.peak_mb else "",
        f"{growth(small, large):.1f}{'!' * too_steep(costs)}" if sized else "",
        ", ".join(f"{cost.peak_mb:.0f}" for cost in costs if cost.peak_mb),
        f"{baseline.cpu_s / large.cpu_s:.2f}" if baseline else "",
        case.against,
    )


def too_steep(costs: list[Cost]) -> bool:
    return len(costs) > 1 and growth(*costs) > MOST_GROWTH


def run(case: Case, scale: float) -> str:
    """Prints the case's row, and gives its fault if it has one."""
    if absent := case.absent():
        print(f"{case.name:34}skipped: it needs {absent}", flush=True)
        return ""
    size = max(round(case.size * scale), 1)
    sizes = [size, size * TIMES] if case.unit else [size]
    try:
        costs = [case.ours(one) for one in sizes]
        baseline = case.baseline(sizes[-1]) if case.baseline else None
    except Exception:
        traceback.print_exc()
        return "failed"
    print(row(case, size, costs, baseline), flush=True)
    return "grows faster than its input" if too_steep(costs) else ""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--only", default="", metavar="TEXT", help="just the cases with this in their name")
    parser.add_argument("--scale", type=float, default=1, metavar="X", help="multiply both sizes")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    parts, faults = options.parts or PARTS, []
    for library in ("OPENBLAS", "OMP"):  # their idle threads spin, which would count as work
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    os.environ["PYTHONPATH"] = str(ROOT)
    for package in ROOT.glob("*/__init__.py"):  # as pip does, or start-up might include compiling
        compileall.compile_dir(package.parent, quiet=1)
    print("Seconds of processor time, on generated inputs. A speed over 1 is faster than the baseline.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in (part for part in parts if part != "hub"):
            print("\n" + _ROW.format(part.upper(), *_HEADINGS), flush=True)
            for case in import_module(f".parts.{part}", __package__).CASES:
                if options.only in case.name and (fault := run(case, options.scale)):
                    faults.append(f"{part}: {case.name}: {fault}")
    print(*faults, sep="\n", file=sys.stderr)
    if "hub" in parts:
        print("\nHUB", flush=True)
        import_module(".hub", __package__).main([])
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
