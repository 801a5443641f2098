"""The text files that commands write."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from firmware_protocol.errors import InputError
from recordings.drafts import draft_of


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
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with (
        draft_of(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file
