"""The page of `evaluate`, for a model of utterances."""

from functools import partial

from .cautions import signals, warn_of_seen
from .evaluation import draw_calibration
from .page import Figures, Page, Plot, shown


def evaluation_page(figures: Figures) -> Page:
    page = Page(f"{figures['task']}: {figures['model']}")
    page.paragraph(
        f"{figures['utterances']} utterances of {figures['wearers']} people "
        f"({signals(figures['simulated'])}). The 95% interval draws people again. "
        "An abstention counts as a miss."
    )
    warn_of_seen(page, figures["seen_wearers"])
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
