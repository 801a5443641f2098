"""A card for a .tflite file from elsewhere: how to feed it, which output to take, and its calibration."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.inference.card import Calibration, Card, Imported, Thresholds
from edge.inference.card_check import MAX_SPAN_VALUES
from edge.inference.imported import ImportedNetwork, interpreter_of
from edge.windows.inputs import Input
from firmware_protocol.signals import standard_unit
from training.data.provenance import provenance_of, without_names
from training.data.splitting import Split
from training.metrics.calibration import calibrate, calibration_error, sigmoid
from training.metrics.ranking import roc_auc
from training.runtime.progress import progress
from turncue_base.arrays import Floats, Ints
from turncue_base.errors import InputError

from .corpus import WindowCorpus
from .examples import Examples, examples
from .labels import check_labels
from .thresholds import default_thresholds
from .train import check_streams

log = logging.getLogger(__name__)

_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 0.2, 60.0
_MOST_OUTPUTS, _MOST_WINDOWS = 256, 100_000
_TYPES = (np.float32, np.int8, np.uint8, np.int16)
_BETTER_THAN_CHANCE = 0.55
# Edge Impulse's spectral block gives a few dozen features, which would pass for a second of samples or less.
_MOST_FEATURES = 64
_LEAST_AUC_FROM_MOTION = _LEAST_AUC_FROM_GYRO = 0.03
_MOST_NAN_SHARE = 0.01  # a network may divide by the spread of a rare flat window
_REMEDY = "Give a model whose one input is a window of raw samples."


class RawInput(NamedTuple):
    """What the model was trained on."""

    kind: str
    rate_hz: float
    unit: str


def card_for(
    path: Path, content: bytes, corpus: WindowCorpus, draft: Card, raw: RawInput, output: int | None
) -> Card:
    """`draft` has the task and its rules. With no `output`, the one that best predicts the labels."""
    corpus = corpus.for_tuning()
    signals = corpus.signals(None) if corpus.takes else {}
    if raw.kind not in signals:
        raise InputError(
            f"{corpus.manifest}: apart from `test` wearers, it has {', '.join(signals) or 'nobody'}, and the "
            f"model reads {raw.kind}. Correct --input, or give another manifest."
        )
    interpreter = _opened(path, content)
    unit, factor = standard_unit(raw.kind, raw.unit)
    channels = len(signals[raw.kind].channels)
    samples, imported = _layout(path, interpreter, raw, channels)
    imported = replace(imported, gain=1 / factor)
    if any(math.prod(one["shape"]) % (imported.batch or 1) for one in interpreter.get_output_details()):
        raise InputError(f"{path}: {_shapes(interpreter)}. Each output needs a row for each window.")
    if _takes_any_batch(content, imported, channels):
        imported = replace(imported, batch=None)
    window_s = samples / raw.rate_hz
    spec = Input(raw.kind, unit, channels, raw.rate_hz, "raw", window_s, frames=1, window_s=window_s)
    card, network = replace(draft, inputs=(spec,)), ImportedNetwork(content, imported, channels)
    if not 0 < network.width <= _MOST_OUTPUTS:
        raise InputError(f"{path}: {_shapes(interpreter)}. A classifier has 1 to {_MOST_OUTPUTS} outputs.")
    if output is not None and output >= network.width:
        raise InputError(f"{path}: {_shapes(interpreter)}, so --class is from 0 to {network.width - 1}.")
    with_gyro, corpus = corpus.reading([raw.kind, "gyro"]), corpus.reading([raw.kind])
    check_streams(corpus, card, "Correct --input, which is KIND:RATE:UNIT, or that row.")
    counts = check_labels(corpus, card)
    share = _MOST_WINDOWS / np.sum(list(counts.values()))
    outputs, at_rest, target = _outputs(network, corpus, card, share)
    aucs = [roc_auc(target, column) or 0.0 for column in np.nan_to_num(outputs).T]
    # A lone output may be the probability of the other class.
    sign = -1 if output is None and len(aucs) == 1 and aucs[0] < 1 - _BETTER_THAN_CHANCE else 1
    chosen = int(np.argmax(aucs)) if output is None else output
    auc = aucs[chosen] if sign > 0 else 1 - aucs[chosen]
    if (nan_share := np.isnan(outputs[:, chosen]).mean()) > _MOST_NAN_SHARE:
        raise InputError(
            f"{path}: its output is not a number for {nan_share:.0%} of the windows. Check --input's unit."
        )
    # On a few people, posture alone predicts the labels somewhat, and any network responds to posture.
    auc_at_rest = roc_auc(target, sign * np.nan_to_num(at_rest[:, chosen])) or 0.0
    by_posture = raw.kind == "accel" and auc - auc_at_rest < _LEAST_AUC_FROM_MOTION
    is_flat = bool(np.count_nonzero(interpreter.get_input_details()[0]["shape"][1:] > 1) < 2)
    doubt = _six_axes_doubt(network, with_gyro, card, imported.gain, share) if is_flat else ""
    # A model that is only weak on these people is still fed rightly.
    misfed = bool(doubt)
    if not doubt and (auc < _BETTER_THAN_CHANCE or by_posture):
        floor = "chance" if auc < _BETTER_THAN_CHANCE else "it does on the badge's tilt alone"
        doubt = f"Fed {samples} raw samples, it does no better than {floor} (AUC {auc:.2f})"
        if misfed := is_flat and network.values <= _MOST_FEATURES:
            doubt += f", so it seems to read computed features. {_REMEDY}"
        else:
            doubt += f". Check --input's rate and unit, and that it reads {raw.kind} alone."
    if misfed and output is None:
        raise InputError(f"{path}: {_shapes(interpreter)}. {doubt} To import it as it is, add --class.")
    if doubt:
        log.warning("%s: %s", path, doubt)
    # A probability is calibrated by its logit, unless long tails make that the worse fit.
    readings = [replace(imported, output=chosen)]
    if outputs[:, chosen].min() >= 0 and outputs[:, chosen].max() <= 1:
        readings.append(replace(imported, output=chosen, by_logit=True))
    fits = [
        _calibrated(ImportedNetwork(content, one, channels).scores(outputs), sign, target) for one in readings
    ]
    best = int(np.argmin([np.mean(np.logaddexp(0, logit) - target * logit) for _, logit in fits]))
    imported, (calibration, calibrated) = readings[best], fits[best]
    provenance = provenance_of((corpus, Split(corpus.manifest, [], sorted(counts), [])))
    return replace(
        card,
        imported=imported,
        calibration=calibration,
        thresholds=_thresholds(card, calibrated, target),
        training=without_names(provenance, content),
        quality={
            "measured_on": "calibration wearers",
            "windows": len(target),
            "auc": round(auc, 4),
            "auc_by_output": [round(one, 4) for one in aucs],
            "calibration_error": round(calibration_error(target, sigmoid(calibrated)), 4),
        },
    )


def _calibrated(score: Floats, sign: int, target: Ints) -> tuple[Calibration, Floats]:
    """The calibration, and the logits that it gives. Scores may have any scale."""
    scale = sign / (float(score.std()) or 1.0)
    fitted = calibrate(score * scale, target)
    calibration = replace(fitted, slope=fitted.slope * scale)
    return calibration, calibration.slope * score + calibration.intercept


def _thresholds(card: Card, calibrated: Floats, target: Ints) -> Thresholds:
    """A network's output may level off, so the usual hysteresis is narrowed until both sides are reached."""
    usual, probability = default_thresholds(card, calibrated, target), sigmoid(calibrated)
    above = probability >= (usual.on + usual.off) / 2
    if card.task != "speaking" or above.all() or not above.any():
        return usual
    on, off = np.quantile(probability[above], 0.25) - 1e-6, np.quantile(probability[~above], 0.75) + 1e-6
    return replace(usual, on=min(usual.on, float(on)), off=max(usual.off, float(off)))


def _opened(path: Path, content: bytes) -> Any:
    if content[4:8] != b"TFL3":
        raise InputError(f"{path}: this is not a TFLite model. Convert it with tf.lite.TFLiteConverter.")
    try:
        return interpreter_of(content)
    except (ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"{path}: LiteRT cannot run it ({cause}). Convert it with built-in ops only."
        ) from None


def _shapes(interpreter: Any) -> str:
    def listed(tensors: list[dict[str, Any]]) -> str:
        return " and ".join(f"{np.dtype(one['dtype'])} {one['shape'].tolist()}" for one in tensors)

    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    return f"it takes {listed(inputs)}, and gives {listed(outputs)}"


def _layout(path: Path, interpreter: Any, raw: RawInput, channels: int) -> tuple[int, Imported]:
    """How many samples a window has, and how they lie in the input."""

    def refusal(cause: str) -> InputError:
        return InputError(f"{path}: {_shapes(interpreter)}. {cause}. {_REMEDY}")

    tensors = interpreter.get_input_details()
    if len(tensors) != 1 or tensors[0]["dtype"] not in _TYPES:
        raise refusal("A raw window is one tensor of float32, int8, uint8 or int16")
    if (tensors[0]["shape_signature"][1:] < 0).any():
        raise refusal("Its window has no fixed length")
    shape = tensors[0]["shape"].tolist()
    has_no_batch = len(shape) < 2 or (len(shape) == 2 and shape[0] > 1 and shape[1] == channels)
    batch, *axes = [1, *shape] if has_no_batch else shape
    axes = [size for size in axes if size != 1]
    if math.prod(axes) % channels or len(axes) > 2 or (len(axes) == 2 and channels not in axes):
        raise refusal(f"That is no window of {raw.kind}, which has {channels} channel{'s' * (channels > 1)}")
    samples = math.prod(axes) // channels
    window_s = samples / raw.rate_hz
    if not _SHORTEST_WINDOW_S <= window_s <= _LONGEST_WINDOW_S or math.prod(axes) > MAX_SPAN_VALUES:
        raise refusal(
            f"A window would last {window_s:g} s, not {_SHORTEST_WINDOW_S} to {_LONGEST_WINDOW_S:g}"
        )
    return samples, Imported(batch=batch, channels_first=len(axes) == 2 and axes[1] != channels)


def _takes_any_batch(content: bytes, fixed: Imported, channels: int) -> bool:
    """A graph with its batch size built in either fails on another, or mixes the windows up."""
    as_saved = ImportedNetwork(content, fixed, channels)
    # From faint to strong, since an output that has levelled off would hide a mix-up.
    noise = np.random.default_rng(0).normal(size=(21, as_saved.values)) * np.geomspace(1e-3, 1, 21)[:, None]
    windows = noise.astype(np.float32)
    try:
        resized = ImportedNetwork(content, replace(fixed, batch=None), channels)
        found = np.vstack(
            [resized.outputs(windows[:1]), resized.outputs(windows[1:4]), resized.outputs(windows[4:])]
        )
    except (ValueError, RuntimeError):
        return False
    expected = as_saved.outputs(windows)
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-3, atol=1e-5)


def _labelled(corpus: WindowCorpus, card: Card, share: float, doing: str) -> Iterator[Examples]:
    rng = np.random.default_rng(0)
    for take in progress(corpus.takes, doing):
        yield from examples(
            take,
            card,
            lambda truth, time_s, _: truth.evaluated(card, time_s) & (rng.random(len(time_s)) < share),
        )


def _six_axes_doubt(
    network: ImportedNetwork, corpus: WindowCorpus, card: Card, gain: float, share: float
) -> str:
    """A flat window of acceleration and a gyroscope has the size of one twice as long without it."""
    accel, gyro = card.inputs[0], corpus.signals().get("gyro")
    if accel.kind != "accel" or network.values % 6 or gyro is None or len(gyro.channels) != 3:
        return ""
    corpus = corpus.only(stream.wearer for stream in corpus.streams() if stream.signal.kind == "gyro")
    card = replace(card, inputs=(accel, replace(accel, kind="gyro", unit=gyro.unit)))
    outputs, targets, samples = [], [], network.values // 6
    # Each window is scored in five ways.
    for some in _labelled(corpus, card, share / 5, "Trying six axes"):
        # The last tensor says which inputs each window has.
        some = some.take(np.flatnonzero(some.tensors[-1].reshape(-1, 2).all(axis=1)))
        if not (count := len(some.target)):
            continue
        readings = [some.tensors[0][:, 0]]
        moves, turns = (tensor.reshape(count, -1, 3)[:, -samples:] for tensor in some.tensors[:2])
        # The model may take either sensor first, and degrees or radians. `gain` is for acceleration alone.
        for scaled in (turns / gain, np.radians(turns) / gain):
            readings += (np.dstack(pair).reshape(count, -1) for pair in ((moves, scaled), (scaled, moves)))
        outputs.append(np.stack([network.outputs(one) for one in readings]))
        targets.append(some.target)
    if not targets or len(np.unique(target := np.concatenate(targets))) < 2:
        return ""
    # Any output may fall with the label.
    three, *others = (
        0.5 + max(abs((roc_auc(target, column) or 0.0) - 0.5) for column in reading.T)
        for reading in np.nan_to_num(np.concatenate(outputs, axis=1))
    )
    if (six := max(others)) - three < _LEAST_AUC_FROM_GYRO:
        return ""
    return (
        f"It does better on {samples} samples of acceleration and a gyroscope (AUC {six:.2f}) than on "
        f"{2 * samples} of acceleration ({three:.2f}), so it seems to read six axes. Give a model that reads "
        "acceleration alone."
    )


def _outputs(
    network: ImportedNetwork, corpus: WindowCorpus, card: Card, share: float
) -> tuple[Floats, Floats, Ints]:
    """For the labelled windows, for the same with each channel held at its mean, and their targets."""
    outputs, at_rest, targets = [], [], []
    for some in _labelled(corpus, card, share, "Scoring"):
        windows = some.tensors[0][:, 0]
        means = windows.reshape(len(windows), -1, card.inputs[0].channels).mean(axis=1)
        outputs.append(network.outputs(windows))
        at_rest.append(network.outputs(np.tile(means, network.values // means.shape[1])))
        targets.append(some.target)
    if not targets or len(np.unique(target := np.concatenate(targets))) < 2:
        raise InputError(
            f"{corpus.manifest}: too few whole windows are labelled to calibrate on. Add recordings."
        )
    return np.concatenate(outputs), np.concatenate(at_rest), target
