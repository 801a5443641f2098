"""Progress on standard error: a bar at a terminal, and a few plain lines in a log."""

import logging
from collections.abc import Collection, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_LINES = 4


def progress(items: Collection[Item], doing: str) -> Iterator[Item]:
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, doing, console=console, transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if done * _LINES // len(items) > (done - 1) * _LINES // len(items):
            log.info("%s: %d%% (%d of %d)", doing, 100 * done // len(items), done, len(items))
