"""What several commands share: options, output files and stopping on a signal."""

import math
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from firmware_protocol.errors import InputError

if TYPE_CHECKING:
    from recordings.recording import Hints


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be a number above 0.")
    return value


def number(value: float) -> float:
    """A range alone lets nan through."""
    if not math.isfinite(value):
        raise typer.BadParameter("it must be a number.")
    return value


def moment(value: str) -> float:
    from recordings.tables.cells import seconds

    time_s = seconds(value, False)
    if time_s is None or not math.isfinite(time_s):
        raise typer.BadParameter("give seconds from the start of the recording, such as 90.5 or 0:01:30.5.")
    return time_s


def broker_url(url: str | None) -> str | None:
    from edge.config import broker_address

    try:
        return url if url is None or broker_address(url) else None
    except ValueError as error:
        raise typer.BadParameter(f"{error}.") from None


_FOR_FILES = "for files that do not say."
Rate = Annotated[
    float | None, typer.Option(metavar="HZ", callback=positive, help=f"Sample rate, {_FOR_FILES}")
]
Unit = Annotated[str | None, typer.Option(metavar="U", help=f"Such as g or m/s2, {_FOR_FILES}")]
Kind = Annotated[str | None, typer.Option(metavar="K", help=f"Such as accel or voice, {_FOR_FILES}")]
Columns = Annotated[str | None, typer.Option(metavar="A,B,C", help=f"The signal's columns, {_FOR_FILES}")]
Start = Annotated[float | None, typer.Option(metavar="S", parser=moment, help="Seconds into the recording.")]
Stop = Annotated[float | None, typer.Option(metavar="S", parser=moment, help="Seconds into the recording.")]
Which = Annotated[
    str | None, typer.Option("--recording", metavar="NAME", help="One of several, by name or number.")
]
Models = Annotated[
    list[str] | None, typer.Option(metavar="M", help="Replay through this model, for its events and scores.")
]
Broker = Annotated[str | None, typer.Option(metavar="URL", callback=broker_url, help="mqtt://HOST:PORT")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A .tflite file, or a bundled model's name.")]
Manifest = Annotated[Path, typer.Argument(metavar="MANIFEST", help="A CSV file with a row for each file.")]


def hints(rate: float | None, unit: str | None, kind: str | None, columns: str | None) -> "Hints":
    from recordings.recording import Hints

    return Hints(rate, unit, kind, tuple(name.strip() for name in columns.split(",")) if columns else None)


@contextmanager
def output(path: Path, opening: str, inputs: Iterable[str | Path] = ()) -> Iterator[TextIO]:
    """A text file, or standard output for "-". It appears only once it is whole.

    It replaces a file only if that begins with `opening`, as an earlier output of the same sort does.
    """
    if str(path) == "-":
        yield sys.stdout
        return
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    if path.exists():
        with path.open("rb") as old:
            start = old.read(len(opening))
        if start not in (b"", opening.encode()) or any(Path(i).exists() and path.samefile(i) for i in inputs):
            raise InputError(
                f"{path}: it exists, and is not an earlier output of this sort. Choose another name."
            )
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.unfinished")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def reload_on_sighup() -> threading.Event:
    """Call it after `stop_on_signals`."""
    reload = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload.set).start())
    return reload


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # nohup is obeyed
            # On a thread, since the handler may interrupt a wait that holds the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
