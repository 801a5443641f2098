"""A run: the folder that training leaves for export."""

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from edge.card import Card
from firmware_protocol.errors import InputError
from firmware_protocol.signals import Floats, Ints

_NETWORK, _CARD, _ARRAYS = "network.keras", "card.json", "arrays.npz"


class Run(NamedTuple):
    network: Any
    card: Card
    # Training windows that set the int8 ranges, and the validation wearers' windows and targets.
    calibration: list[Floats]
    validation: list[Floats]
    target: Ints


def check_destination(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and (not any(folder.iterdir()) or (folder / _NETWORK).exists())
    ):
        raise InputError(f"{folder}: it exists, and is not an earlier run. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)


def save(run: Run, folder: Path) -> None:
    """It replaces an earlier run's three files, and leaves all else in the folder alone."""
    check_destination(folder)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        draft = Path(name)
        run.network.save(draft / _NETWORK)
        (draft / _CARD).write_bytes(msgspec.json.format(msgspec.json.encode(run.card)))
        arrays: dict[str, Any] = {"target": run.target}
        for use in ("calibration", "validation"):
            arrays |= {f"{use}{number}": tensor for number, tensor in enumerate(getattr(run, use))}
        np.savez(draft / _ARRAYS, **arrays)
        for file in (_NETWORK, _ARRAYS, _CARD):
            shutil.move(draft / file, folder / file)


def load(folder: Path) -> Run:
    if not (folder / _CARD).is_file():
        raise InputError(f"{folder}: this is not a run. Give the folder that `turncue train -o` wrote.")
    try:
        card = msgspec.json.decode((folder / _CARD).read_bytes(), type=Card)
        with np.load(folder / _ARRAYS) as arrays:
            numbers = range(len(arrays.files) // 2)
            calibration, validation = (
                [arrays[f"{use}{n}"] for n in numbers] for use in ("calibration", "validation")
            )
            target = arrays["target"]
        from .framework import keras

        return Run(keras.saving.load_model(folder / _NETWORK), card, calibration, validation, target)
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise InputError(f"{folder}: the run is damaged ({str(error)[:200]}). Train it again.") from error
