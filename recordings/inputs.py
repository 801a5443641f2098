"""Open whatever the user names as an input."""

from dataclasses import replace
from pathlib import Path

from recordings.files import NO_HINTS, read_source, source_at
from recordings.manifest import read_manifest
from recordings.manifest_rows import is_manifest
from recordings.recording import Hints, Recording


def open_input(path: Path | str, hints: Hints = NO_HINTS) -> list[Recording]:
    """The recordings in a signal file, label file, folder or manifest.

    A plain file's is named by `path` as given. One of several in a file is named `path#name`.
    """
    source = source_at(path)
    if is_manifest(source):
        return read_manifest(path, hints)
    found = read_source(source, hints)
    return [replace(one, name=f"{path}#{one.name}" if len(found) > 1 else str(path)) for one in found]
