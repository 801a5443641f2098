"""The public Python names that give recordings. They load no model, and so start sooner than the rest."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from firmware_protocol.signals import KINDS, MAX_CHANNELS, MAX_RATE_HZ, channel_names, standard_unit
from firmware_protocol.signals import Signal as Signal
from recordings.formats.audio import LOUDEST, check_int32
from recordings.inputs import open_input, open_one
from recordings.recording import Block as Block
from recordings.recording import Hints, stream_of
from recordings.recording import Label as Label
from recordings.recording import Recording as Recording
from recordings.recording import Stream as Stream
from turncue_base.arrays import Floats
from turncue_base.errors import InputError as InputError


def open_recording(
    path: str | Path,
    recording: str | int | None = None,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    gyro_unit: str | None = None,
) -> Recording:
    """A file, folder or manifest. If it holds several, `recording` picks one by name or number (from 1)."""
    return open_one(path, recording, _hints(rate_hz, unit, kind, columns, gyro_unit))


def open_recordings(
    path: str | Path,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    gyro_unit: str | None = None,
) -> list[Recording]:
    """All the recordings in a file, folder or manifest."""
    return open_input(path, _hints(rate_hz, unit, kind, columns, gyro_unit))


def recording_of(
    values: ArrayLike, *, kind: str, rate_hz: float, unit: str = "", wearer: str = "p01"
) -> Recording:
    """A recording of one stream, from (samples,) or (samples, channels) values with no gaps."""
    check_signal(kind, rate_hz)
    array = _samples(values)
    check_channels(kind, array.shape[1])
    if kind == "audio" and not unit:
        given_as = np.asarray(values).dtype
        array = at_full_scale(array, given_as)
        if given_as == np.int32:
            check_int32("The audio", [array])
    unit, factor = standard_unit(kind, unit)
    signal = Signal(kind, channel_names(kind, array.shape[1]), unit, rate_hz)
    return Recording("array", [stream_of(signal, wearer, array * factor)])


def check_signal(kind: str, rate_hz: float) -> None:
    _check_rate(rate_hz)
    if kind not in KINDS:
        raise InputError(f"{kind!r} is no kind of signal. Give one of {', '.join(KINDS)}.")


def check_channels(kind: str, channels: int) -> None:
    if channels not in range(1, MAX_CHANNELS + 1):
        raise InputError(f"channels cannot be {channels}. Give 1 to {MAX_CHANNELS}.")
    if kind == "voice" and channels > 1:
        raise InputError(f"Voice activity has one channel, and not {channels}. Give each wearer their own.")


def _samples(values: ArrayLike) -> Floats:
    """(samples, channels)."""
    with suppress(ValueError, TypeError):
        array = np.asarray(values, np.float32)
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim == 2 and array.size and array.shape[1] <= MAX_CHANNELS and np.isfinite(array).all():
            return array
    raise InputError(f"Give finite values, as (samples, channels) with up to {MAX_CHANNELS} channels.")


def at_full_scale(audio: Floats, given_as: np.dtype[Any]) -> Floats:
    """WAV readers give whole numbers, which a model would hear as one long clipped roar."""
    if given_as in (np.int16, np.int32):
        return audio / -float(np.iinfo(given_as).min)
    if (peak := np.abs(audio).max()) > LOUDEST:
        raise InputError(f"The audio reaches {peak:g}. Give it at full scale 1, or as int16 or int32.")
    return audio


def _hints(
    rate_hz: float | None,
    unit: str | None,
    kind: str | None,
    columns: Sequence[str] | None,
    gyro_unit: str | None,
) -> Hints:
    if rate_hz is not None:
        _check_rate(rate_hz)
    names = columns.split(",") if isinstance(columns, str) else columns
    return Hints(
        rate_hz,
        unit,
        kind,
        tuple(str(name).strip() for name in names) if names else None,
        gyro_unit=gyro_unit,
    )


def _check_rate(rate_hz: float) -> None:
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise InputError(f"rate_hz cannot be {rate_hz}. Give a number above 0 and up to {MAX_RATE_HZ}.")
