"""The links and the fit check explain their troubles in the log. A command with no hub takes them over."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_KEPT = 10_000


@contextmanager
def complaints_kept() -> Iterator[list[str]]:
    """The list gains each warning, and nothing is logged meanwhile."""
    complaints: list[str] = []

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if len(complaints) < _MOST_KEPT:
                complaints.append(record.getMessage().removesuffix(" The hub keeps trying."))

    logger = logging.getLogger("edge")
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [Keeper(logging.WARNING)], False
    try:
        yield complaints
    finally:
        logger.handlers, logger.propagate = before
