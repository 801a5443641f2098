"""An utterance model's evaluation as a page."""

from functools import partial
from typing import Any

from ..reports.evaluation import draw_calibration
from ..reports.page import Page, Plot, shown


def evaluation_page(figures: dict[str, Any]) -> Page:
    page = Page(f"{figures['task']}: {figures['model']}")
    signals = "simulated" if figures["simulated"] else "real"
    page.paragraph(
        f"{figures['utterances']} utterances of {figures['wearers']} people ({signals} signals). "
        "The 95% interval draws people again. An abstention counts as a miss."
    )
    if seen := figures["seen_wearers"]:
        page.warning(f"The model was trained or tuned on {len(seen)} of these people, so this flatters it.")
    overall = {"macro-F1": shown(figures["macro_f1"], figures["macro_f1_interval"])}
    overall |= {
        name.replace("_", " "): figures[name] for name in ("accuracy", "calibration_error", "abstained")
    }
    page.table("Overall", [overall])
    confusion = figures.get("confusion", {})
    page.table(
        "By class",
        [
            {"label": label, "utterances": figures["counts"][label], "F1": score}
            | {f"judged {verdict}": times for verdict, times in confusion.get(label, {}).items()}
            for label, score in figures["f1"].items()
        ],
    )
    page.plots(Plot("Calibration, over every label's probability", partial(draw_calibration, figures)))
    for name, values in figures["by"].items():
        page.table(f"By {name}", [{name: value} | row for value, row in values.items()])
    return page
