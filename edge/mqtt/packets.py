"""The MQTT 3.1.1 packets that pass once a hub has logged in. No I/O.

paho spends some 70 us on an event, its status and its acknowledgement, which at a thousand badges is
more than the model. So a tick's messages are framed here, and leave in one write.
"""

from collections.abc import Iterator
from functools import lru_cache

CONNACK, PUBLISH, PUBACK = 0x20, 0x30, 0x40
PING = b"\xc0\x00"
_AT_LEAST_ONCE, _RETAIN = 0x02, 0x01
# A status is under a kilobyte. Of a larger packet from a stranger, only this much is kept.
LARGEST_PACKET_BYTES = 1 << 18


def publish(topic: str, payload: bytes, number: int = 0, *, retain: bool = False) -> bytes:
    """With a `number`, the broker acknowledges it."""
    name, numbered = topic.encode(), number.to_bytes(2 * bool(number))
    length = _length(2 + len(name) + len(numbered) + len(payload))
    first = PUBLISH | _AT_LEAST_ONCE * bool(number) | _RETAIN * retain
    return b"%c%b%b%b%b%b" % (first, length, len(name).to_bytes(2), name, numbered, payload)


@lru_cache(maxsize=1024)
def _length(count: int) -> bytes:
    """Seven bits a byte, lowest first."""
    return bytes([count]) if count < 0x80 else bytes([count & 0x7F | 0x80]) + _length(count >> 7)


def message(first: int, body: bytes) -> tuple[str, bytes, bool]:
    """A PUBLISH packet's topic and payload, and whether it was retained."""
    end = 2 + int.from_bytes(body[:2])
    payload = body[end + 2 * bool(first & 3 * _AT_LEAST_ONCE) :]
    return body[2:end].decode(errors="replace"), payload, bool(first & _RETAIN)


class Reader:
    def __init__(self) -> None:
        self._unfinished, self._unwanted_bytes = b"", 0

    def take(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The first byte and the body of each packet that `data` completes."""
        data, at = self._unfinished + data, self._unwanted_bytes
        while at + 1 < len(data):
            start, length, shift = at + 1, 0, 0
            while start < len(data) - 1 and data[start] & 0x80 and shift < 21:
                start, length, shift = start + 1, length | (data[start] & 0x7F) << shift, shift + 7
            length |= data[start] << shift
            kept = start + 1 + min(length, LARGEST_PACKET_BYTES)
            if kept > len(data):
                break
            yield data[at], data[start + 1 : kept]
            at = start + 1 + length
        self._unfinished, self._unwanted_bytes = data[at:], max(at - len(data), 0)
