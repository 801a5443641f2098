import json
from collections import Counter, defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import AsJson, Which, reads_files, refuse, refuse_hints

if TYPE_CHECKING:
    from recordings.recording import Hints


@reads_files
def inspect(
    path: Annotated[str, typer.Argument(metavar="INPUT")],
    as_json: AsJson = False,
    which: Which = None,
    *,
    hints: "Hints",
) -> None:
    """Describe a recording, a label file or a model.

    \b
    Examples:
      turncue inspect recordings
      turncue inspect intention-timing
    """
    import msgspec

    from edge.inference import model_file
    from recordings.inputs import open_inputs
    from recordings.summary import summarise

    if model_file.is_model(path):
        refuse_hints("does not apply to a model", hints)
        refuse("does not apply to a model", recording=which)
        card = model_file.read_card(model_file.locate(path))
        print(json.dumps(msgspec.to_builtins(card), indent=None if as_json else 2))
        return
    summary = summarise(one for _, one in open_inputs([path], replace(hints, lists_losses=True), which))
    if as_json:
        print(json.dumps(summary))
    else:
        _describe(summary)


def _describe(summary: dict[str, Any]) -> None:
    from recordings.recording import Loss

    from ..terminal import print_table, printable

    streams = [
        {
            "wearer": stream["wearer"],
            "kind": stream["kind"]
            + " (inferred)" * stream["inferred"]
            + " (simulated)" * stream["simulated"],
            "channels": " ".join(stream["channels"]),
            "unit": stream["unit"],
            "Hz": f"{stream['rate_hz']:g}",
            "samples": stream["samples"],
            "seconds": f"{stream['duration_s']:.1f}",
            "gaps": stream["gaps"],
            "mean": " ".join(f"{mean:.4g}" for mean in stream["mean"] if mean is not None),
        }
        for stream in summary["streams"]
    ]
    by_recording = defaultdict(list)
    for stream, row in zip(summary["streams"], streams, strict=True):
        by_recording[stream["recording"]].append(row)
    if any(len(rows) > 1 for rows in by_recording.values()) and len(by_recording) > 1:
        for name, rows in by_recording.items():
            print_table(rows, name)
    else:
        print_table(streams)
    tiers = Counter(label["tier"] for label in summary["labels"])
    print_table([{"tier": tier, "labels": count} for tier, count in tiers.items()])
    for loss in summary.get("losses", ()):
        print(printable(f"{loss['recording']}: {Loss(loss['start_s'], loss['end_s'], loss['cause'])}"))
