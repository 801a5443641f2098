import json

from .options import AsJson, Columns, Kind, Manifest, ModelName, Rate, Unit, hints


def evaluate(
    model: ModelName,
    manifest: Manifest,
    as_json: AsJson = False,
    rate: Rate = None,
    unit: Unit = None,
    kind: Kind = None,
    columns: Columns = None,
) -> None:
    """Measure a model, as the hub runs it, on a manifest's labelled recordings."""
    from edge.model import Model
    from training import evaluation
    from training.corpus import Corpus

    from ..terminal import print_table

    loaded = Model.load(model)
    corpus = Corpus.read(manifest, loaded.card.task, loaded.card.turns, hints(rate, unit, kind, columns))
    figures = evaluation.evaluate(loaded, corpus)
    if as_json:
        print(json.dumps(figures))
    else:
        print_table([{"measure": name, "value": value} for name, value in figures.items()])
