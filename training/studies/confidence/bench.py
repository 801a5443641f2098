"""What the study's arms have in common, each made once: encoders, clips and detectors."""

from typing import Any

import numpy as np

from firmware_protocol.signals import Bools

from ... import statistics
from ...utterances import measures
from ...utterances.corpus import UtteranceCorpus
from ...whisper.examples import Examples
from ...whisper.frozen import Frozen
from ...whisper.reading import Hearing, Task, read_examples
from ...whisper.store import Store
from .plan import Plan


class Bench:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.store = plan, Store(plan.work)
        self.frozen = Frozen(plan.encoder, self.store)
        self.unfrozen = Frozen(plan.encoder, self.store, layers=0)
        self.small = Frozen(plan.small_encoder, self.store)
        self._read: dict[tuple[int, str, bool], Examples] = {}

    def examples(self, name: str, corpus: UtteranceCorpus, denoise: bool | None = None) -> Examples:
        method = self.plan.method
        denoise = method.denoise if denoise is None else denoise
        if (key := (id(corpus), name, denoise)) not in self._read:
            hearing = Hearing(self.plan.encoder.shape, denoise, method.hybrid and name == "confidence")
            read = read_examples(corpus, Task.of(name, corpus), hearing, self.store)
            self._read[key] = self.frozen.heard(read)
        return self._read[key]

    def heard_by(self, frozen: Frozen, examples: Examples) -> Examples:
        if frozen.pretrained is not self.frozen.pretrained:
            return frozen.heard(examples)
        frozen.prepare(examples)
        return examples


def compared(
    labels: tuple[str, ...], truth: Bools, named: Bools, reference: Bools | None, person: np.ndarray
) -> dict[str, Any]:
    """An arm's measures, and its difference from the reference arm on the same draws of people."""
    figures = measures.summary(labels, truth, named, person)
    if reference is None:
        return figures
    ours, theirs = (measures.resampled_macro_f1(truth, one, person) for one in (named, reference))
    difference = measures.macro_f1(truth, named) - measures.macro_f1(truth, reference)
    return figures | {
        "difference": round(difference, 4),
        "difference_interval": statistics.interval(ours - theirs),
    }
