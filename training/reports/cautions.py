"""What every report says of how far its figures can be trusted."""

from collections.abc import Sequence

from .page import Page

SIMULATED = "These signals are simulated. The figures test the software, and say nothing about people."
_FEWEST_FOR_INTERVALS = 10
_NAMED_WEARERS = 8


def signals(simulated: bool) -> str:
    return "simulated signals" if simulated else "real signals"


def warn_of_corpus(page: Page, simulated: bool, wearers: int) -> None:
    if simulated:
        page.warning(SIMULATED)
    if wearers < _FEWEST_FOR_INTERVALS:
        page.warning(f"With fewer than {_FEWEST_FOR_INTERVALS} people, the intervals are too narrow.")


def warn_of_seen(page: Page, seen: Sequence[str]) -> None:
    if seen:
        names = ", ".join(seen[:_NAMED_WEARERS]) + (", ..." if len(seen) > _NAMED_WEARERS else "")
        page.warning(
            f"The model was trained or tuned on {len(seen)} of these wearers ({names}), so the figures "
            "flatter it. Evaluate on other people."
        )
