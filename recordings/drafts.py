"""Replacing a file so that nobody sees half of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file to write. If all goes well it takes the place of `path`, and keeps who may read that."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.unfinished")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
