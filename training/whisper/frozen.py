"""The frozen layers' output, computed once for each clip and kept on disk."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats, Ints

from ..framework import tf
from ..progress import progress
from .encoder import Pass, Tensor, Weights, training_precision
from .examples import Examples
from .pretrained import Arrays, Pretrained
from .store import Store

FROZEN_LAYERS = 3
# Bounds the memory of a batch, whose attention grows with the square of its length.
_MOST_STEPS = 1600
# oneDNN builds its kernels anew for each shape.
_GRAIN = 8


class Frozen:
    """A clip is known by its key, under which the store holds its `mel`."""

    def __init__(self, pretrained: Pretrained, store: Store, layers: int = FROZEN_LAYERS) -> None:
        self.pretrained, self.store = pretrained, store
        self.layers = min(layers, pretrained.shape.layers - 1)
        self.name = f"{pretrained.digest}-{self.layers}"

    def heard(self, examples: Examples) -> Examples:
        """The examples, with their summaries and the published encoder's embeddings."""
        self.prepare(examples)
        for batch in self._batches(examples, "-embedding", "Upper layers"):
            embeddings = self._upper(*padded([self.states(key) for key in batch])).numpy()
            for key, embedding in zip(batch, embeddings, strict=True):
                self.store.put(f"{key}-{self.name}-embedding", {"embedding": embedding})
        return examples.but(
            summary=np.array([self._read(f"{key}-{self.name}", "summary") for key in examples.keys]),
            embedding=np.array(
                [self._read(f"{key}-{self.name}-embedding", "embedding") for key in examples.keys]
            ),
        )

    def prepare(self, examples: Examples) -> None:
        """Makes their states ready."""
        for batch in self._batches(examples, "", "Frozen layers"):
            mels = [self.mel(key) for key in batch]
            mel, present = padded(mels, 2 * _GRAIN, 2 * self.pretrained.shape.positions)
            found = (tensor.numpy() for tensor in self._lower(mel, present[:, ::2]))
            for key, one, states, summary in zip(batch, mels, *found, strict=True):
                self.store.put(f"{key}-{self.name}", {"states": states[: len(one) // 2], "summary": summary})

    def states(self, key: str) -> Floats:
        """(steps, width)"""
        return self._read(f"{key}-{self.name}", "states")

    def mel(self, key: str) -> Floats:
        return self._read(key, "mel")

    def _read(self, name: str, array: str) -> Floats:
        if (stored := self.store.get(name)) is None:
            self.store.drop(name)
            raise InputError(f"{self.store.folder}: a file in it is damaged or gone. Run the command again.")
        return stored[array]

    def _batches(self, examples: Examples, suffix: str, doing: str) -> Iterator[list[str]]:
        """Of the clips that the store lacks this for."""
        pairs = zip(examples.keys.tolist(), examples.steps, strict=True)
        missing = {key: steps for key, steps in pairs if f"{key}-{self.name}{suffix}" not in self.store}
        keys = np.array(list(missing))
        for rows in progress(
            list(by_length(np.array(list(missing.values())))), f"{doing} of {self.pretrained.name}"
        ):
            yield keys[rows].tolist()

    @cached_property
    def _lower(self) -> Any:
        shape, weights = self.pretrained.shape, _variables(self.pretrained.lower(self.layers))

        def states(mel: Tensor, present: Tensor) -> Tensor:
            batch = Pass(shape, present, training_precision())
            found, summary = batch.frozen(weights, tf.cast(mel, tf.float32), self.layers)
            return tf.reshape(tf.cast(found, tf.float16), [tf.shape(mel)[0], -1, shape.width]), summary

        return _compiled(states, shape.bands)

    @cached_property
    def _upper(self) -> Any:
        shape, weights = self.pretrained.shape, _variables(self.pretrained.upper(self.layers))

        def embedding(states: Tensor, present: Tensor) -> Tensor:
            batch = Pass(shape, present, training_precision())
            states = tf.reshape(tf.cast(states, tf.float32), [-1, shape.width])
            return batch.embedding(weights, batch.layers(weights, states, range(self.layers, shape.layers)))

        return _compiled(embedding, shape.width)


def _variables(arrays: Arrays) -> Weights:
    return {name: tf.Variable(array) for name, array in arrays.items()}


def _compiled(function: Callable[[Tensor, Tensor], Tensor], width: int) -> Any:
    signature = [tf.TensorSpec([None, None, width], tf.float16), tf.TensorSpec([None, None])]
    return tf.function(function, input_signature=signature, autograph=False)


def by_length(steps: Ints) -> Iterator[Ints]:
    """The rows of batches in which clips are of about one length."""
    order = np.argsort(steps, kind="stable")[::-1]
    while len(order):
        count = max(_MOST_STEPS // steps[order[0]], 1)
        yield order[:count]
        order = order[count:]


def padded(clips: Sequence[Floats], grain: int = _GRAIN, most: int = 1 << 30) -> tuple[Floats, Floats]:
    """(clips, steps, width) values, and (clips, steps) ones where there is a value."""
    lengths = np.array([len(clip) for clip in clips])
    steps = min(-(-lengths.max() // grain) * grain, most)
    values = np.zeros((len(clips), steps, clips[0].shape[1]), clips[0].dtype)
    for row, clip in zip(values, clips, strict=True):
        row[: len(clip)] = clip
    return values, (np.arange(steps) < lengths[:, None]).astype(np.float32)
