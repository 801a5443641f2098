"""Each study with its report, cut down to few epochs and arms, against one training on the same data."""

from ..inputs import small_whisper
from ..timing import Case, command, fresh
from .models import NEEDS, TASKS, trained


def case(task: str, options) -> Case:
    size, unit, manifest, _ = TASKS[task]
    return Case(
        f"study {task}",
        size,
        unit,
        lambda n: command("study", task, manifest(n), "-o", fresh(".html"), *options()),
        f"one `train {task}`",
        lambda n: trained(task, n)[1],
        NEEDS,
    )


CASES = [
    case("intention", lambda: ("--recipe", "motion", "--windows", 2, "--epochs", 1)),
    case("addressee", lambda: ("--inputs", "audio,eda")),
    case(
        "confidence",
        lambda: ("--epochs", 1, "--encoder", small_whisper(), "--small-encoder", small_whisper()),
    ),
]
