"""The configuration with which a hub finds the virtual badges."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from firmware_protocol.errors import InputError

Table = dict[str, str | int | float | bool | list[str] | list[int]]

_MAX_BYTES = 1 << 24


def config_text(badges: Sequence[Table], models: Sequence[str | Path], broker: str | None, name: str) -> str:
    # A hub reads paths relative to its configuration, and anything else is a bundled model's name.
    paths = [str(Path(model).absolute() if Path(model).is_file() else model) for model in models]
    sections: list[tuple[str, Table]] = [("", {"name": name})]
    if broker:
        sections.append(("[mqtt]\n", {"url": broker}))
    sections += [("[[model]]\n", {"path": path}) for path in paths]
    sections += [("[[badge]]\n", badge) for badge in badges]
    text = "\n".join(
        heading
        + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for heading, table in sections
    )
    return text.replace("\x7f", "\\u007f")  # the one character that JSON leaves bare and TOML does not


def write_config(path: Path, text: str) -> None:
    """Replaces only an empty file, or one that was written here and has not been edited since."""
    body = text.encode(errors="replace")
    try:
        if path.exists() and not _replaceable(path):
            raise InputError(
                f"{path}: it exists, and is not a configuration as the simulator left it. "
                "Remove it, or choose another name."
            )
        # A hub that waits for the file never sees half of it.
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        draft.write_bytes(_heading(body) + body)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Choose another place.") from None


def _heading(body: bytes) -> bytes:
    return b"# Written by turncue simulate, which replaces it unless it has been edited (%08x).\n" % crc32(
        body
    )


def _replaceable(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        return False
    heading, newline, body = path.read_bytes().partition(b"\n")
    return heading + newline in (b"", _heading(body))
