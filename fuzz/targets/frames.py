"""Native frames from two badges behind a concentrator. A part that starts with a zero goes unsealed."""

from zlib import crc32

import numpy as np
from cobs import cobs

from firmware_protocol import frames
from firmware_protocol.badge import Badge
from firmware_protocol.frames import ENCODINGS, Description, FrameType, WireStream
from firmware_protocol.signals import AXES, Signal

from . import SEPARATOR, wire

_TABLES = [{"wearer": wearer, "serial": "port", "id": number} for number, wearer in enumerate("ab")]
_FRAMES_A_TICK = 3


def seeds() -> list[bytes]:
    rng, found = np.random.default_rng(0), []
    for number, encoding in enumerate(ENCODINGS):
        streams = (
            WireStream(Signal("accel", AXES, "g", 25), encoding, 0.01),
            WireStream(Signal("voice", ("voice",), "", 10), ENCODINGS[0]),
            WireStream(Signal("audio", ("audio",), "", 16_000), encoding, 0.01),
        )[: 2 + (number == 1)]
        badge = Badge(number % 2, 7, Description(streams, simulated=True))
        sent = badge.describe() + badge.battery(80)
        sent += frames.seal(FrameType.PROBE_REPLY, number % 2, 7, frames.PROBE_REPLY.pack(0, 100))
        for second in range(4):
            for place, stream in enumerate(streams):
                count = min(int(stream.signal.rate_hz), 25)
                values = rng.random((count, len(stream.signal.channels)))
                sent += badge.samples(place, second * count, second * frames.TICKS_PER_S, values)
        pieces = [piece for piece in sent.split(b"\0") if piece]
        found += [sent, SEPARATOR.join(frames.unseal(piece)[: -frames.CRC_BYTES] for piece in pieces)]
    return found


def check(data: bytes) -> int:
    sent = [part if part[:1] == b"\0" else _sealed(part) for part in data.split(SEPARATOR)]
    return wire.hear(_TABLES, (sent[at : at + _FRAMES_A_TICK] for at in range(0, len(sent), _FRAMES_A_TICK)))


def _sealed(frame: bytes) -> bytes:
    return b"\0" + cobs.encode(frame + crc32(frame).to_bytes(frames.CRC_BYTES, "little")) + b"\0"
