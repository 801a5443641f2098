"""What is paid before any work: each command here has next to no input."""

from ..baselines import HUB_IMPORTS
from ..inputs import corpus
from ..timing import Case, command, python

REPEATS = 3


def case(name: str, ours, imports: str) -> Case:
    def best(run):
        return lambda _: min(run() for _ in range(REPEATS))

    return Case(name, 1, "", best(ours), imports, best(lambda: python(imports)))


def one_file() -> str:
    return corpus(2, 10).replace("manifest", "p01-accel")


CASES = [
    case("import turncue", lambda: python("import turncue"), "pass"),
    case("from turncue import replay", lambda: python("from turncue import replay"), "import numpy, msgspec"),
    case("turncue --help", lambda: command("--help"), "import typer"),
    case("inspect a model", lambda: command("inspect", "speaking-demo"), "import typer, numpy, msgspec"),
    case("inspect 10 s of CSV", lambda: command("inspect", one_file()), "import typer, numpy, msgspec"),
    case("replay 10 s of CSV", lambda: command("replay", one_file(), "--model=speaking-demo"), HUB_IMPORTS),
]
