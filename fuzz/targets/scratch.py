"""A folder for the one file that is being tried."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


def path_for(name: str) -> Path:
    """Nothing is there yet."""
    path = Path(_folder().name, name)
    path.unlink(missing_ok=True)
    return path
