"""WAV, FLAC, Ogg, MP3, NIST SPHERE and whatever else libsndfile reads."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from firmware_protocol.signals import Signal, channel_names
from recordings.channels import check_channels, picked_channels
from recordings.formats import unsupported
from recordings.pace import check_rate
from recordings.recording import Hints, Recording, Stream
from recordings.source import Source, reading
from recordings.stamps import counted_blocks, finished
from turncue_base.arrays import Floats
from turncue_base.errors import InputError

_BLOCK_VALUES = 1 << 16
SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".sph", ".caf")
_SIGNATURE = re.compile(
    rb"RIF[FX]|RF64|riff\.|fLaC|OggS|NIST_1A|FORM....AIF|caff\0|\.snd\0|ID3[\2-\4]|"
    + unsupported.NO_MIDGE_STAMP
    + rb"\xff[\xfb\xf3\xe3]",
    re.DOTALL,
)
# Mixing or filtering can take audio somewhat past full scale, but not this far.
LOUDEST = 8.0
_INT16_SCALE = 32768
# How many samples, digital silence apart, show the scale of a file of floats.
_JUDGED_VALUES = 1 << 18


class Int32Range:
    """Finds 16- or 24-bit samples that were cast to int32, which its full scale turns into silence.

    Sound cards and WAV readers shift such samples up, and so leave the lowest byte empty.
    """

    FAULT = (
        "it is int32 but stays within 24 bits, so it may be 16- or 24-bit audio, which would be taken for "
        "silence. Give it as floats at full scale 1: divided by 2**15, 2**23 or, if it is that faint, 2**31"
    )

    def __init__(self) -> None:
        self.is_full, self.doubtful_samples = False, 0

    def add(self, audio: Floats) -> None:
        """`audio` is the next samples, divided by 2**31."""
        if self.is_full:
            return
        if np.abs(audio).max() > 2**-8:
            self.is_full, self.doubtful_samples = True, 0
        elif (audio * 2**23 % 1).any():
            self.doubtful_samples += len(audio)


def matches(source: Source) -> bool:
    return source.suffix in SUFFIXES or bool(_SIGNATURE.match(source.head))


def read(source: Source, hints: Hints) -> list[Recording]:
    with _opened(source) as sound:
        rate_hz, count = check_rate(source, float(sound.samplerate)), sound.channels
        check_channels(source, count)
        simulated = sound.comment == "simulated"
        factor = 1 / _full_scale(source, _pieces(sound)) if sound.subtype in ("FLOAT", "DOUBLE") else 1.0
        if sound.subtype == "PCM_32":
            check_int32(str(source), _pieces(sound))
    names = ("left (L, audio1)", "right (R, audio2)") if count == 2 else channel_names("audio", count)
    places = picked_channels(source, names, hints.columns)

    def pieces() -> Iterator[Floats]:
        with _opened(source) as sound:
            for piece in _pieces(sound):
                yield piece[:, places] if hints.columns else piece

    signal = Signal("audio", channel_names("audio", len(places)), "", rate_hz)
    stream = Stream(
        signal, source.stem, lambda: finished(counted_blocks(pieces(), rate_hz), factor), simulated
    )
    return [Recording(str(source), [stream])]


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import soundfile

    class Unseeking(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """The library otherwise seeks after every read, which garbles the next frames of an MP3."""
            return False

    path = source.unpacked()
    remedy = "It may be damaged, or in a codec that libsndfile lacks. " + unsupported.TO_WAV
    with reading(source, "audio", unsupported.with_paths(remedy, source)), ExitStack() as stack:
        header = _finished_header(path) if source.head.startswith(b"RIFF") else None
        yield stack.enter_context(Unseeking(stack.enter_context(_Mended(path, header)) if header else path))


def _pieces(sound: Any) -> Iterator[Floats]:
    while len(piece := sound.read(_BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
        yield piece


def _full_scale(source: Source, pieces: Iterator[Floats]) -> int:
    """Programs that cast int16 to float write a full scale of 32,768, and do not say so."""
    levels = np.empty(0, np.float32)
    for piece in pieces:
        levels = np.append(levels, np.abs(piece[np.isfinite(piece) & (piece != 0)]))
        if len(levels) >= _JUDGED_VALUES:
            break
    if not len(levels) or levels.max() <= 1:
        return 1
    # A click or a slammed door may be far past full scale, but not one sample in twenty.
    if np.mean(levels > LOUDEST) < 0.05 and (levels % 1).any():
        return 1
    if levels.max() > LOUDEST * _INT16_SCALE:
        raise InputError(
            f"{source}: the audio reaches {levels.max():g}. Save it at full scale 1, or as integers."
        )
    return _INT16_SCALE


def check_int32(name: str, pieces: Iterable[Floats]) -> None:
    seen = Int32Range()
    for piece in pieces:
        seen.add(piece)
        if seen.is_full:
            return
    if seen.doubtful_samples:
        raise InputError(f"{name}: {Int32Range.FAULT}.")


def _finished_header(path: Path) -> bytes | None:
    """A recorder writes the sizes as it closes a WAV file. If it died first, this is the header with them."""
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        riff_bytes = int.from_bytes(file.read(12)[4:8], "little")
        for _ in range(100):  # only a few chunks come before the samples
            name, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
            start = file.tell()
            file.seek(size + size % 2, io.SEEK_CUR)
            if name == b"data":
                break
        else:
            return None
        rest = file.read(8)
        tagged = re.match(rb"ID3|TAG|APETAG|[A-Za-z_][\w ]{3}...\0", rest, re.DOTALL)
        if len(rest) < 8 or tagged or (size and riff_bytes + 8 == file_bytes):
            return None
        file.seek(0)
        header = bytearray(file.read(start))
    struct.pack_into("<I", header, 4, min(file_bytes - 8, 0xFFFF_FFFF))
    struct.pack_into("<I", header, start - 4, min(file_bytes - start, 0xFFFF_FFFF))
    return bytes(header)


class _Mended(io.FileIO):
    """A file that reads as if it began with `header`."""

    def __init__(self, path: Path, header: bytes) -> None:
        super().__init__(path)
        self._header = header

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = super().readinto(buffer) or 0
        mended = self._header[start : start + count]
        buffer[: len(mended)] = mended
        return count
