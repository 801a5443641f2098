"""What a virtual BLE device offers, and how its firmware hands values to its radio."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from firmware_protocol.driver import UART_SERVICE, Gatt

_LENGTH = struct.Struct("<H")


class Profile(NamedTuple):
    name: str
    service: str
    characteristics: dict[str, list[str]]  # each one's UUID and BlueZ's flags for it, in the driver's order

    @classmethod
    def of(cls, name: str, gatt: Gatt, *flags: list[str]) -> "Profile":
        return cls(
            name, gatt.service, dict(zip((one.uuid for one in gatt.characteristics), flags, strict=True))
        )


UART = Profile(
    "Virtual badge",
    UART_SERVICE,
    {
        "6e400002-b5a3-f393-e0a9-e50e24dcca9e": ["write", "write-without-response"],
        "6e400003-b5a3-f393-e0a9-e50e24dcca9e": ["notify"],
    },
)


def notification(message: bytes) -> bytes:
    """A characteristic's place and its value, in a form that can be joined to others."""
    return _LENGTH.pack(len(message)) + message


def messages_in(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        (length,) = _LENGTH.unpack_from(data, at)
        at += _LENGTH.size + length
        yield data[at - length : at]
