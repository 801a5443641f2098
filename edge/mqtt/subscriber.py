"""A plain subscriber to every hub on a broker."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from firmware_protocol.errors import InputError

from ..config import broker_address
from .topics import ROOT

_SUBSCRIBING_S = 10.0


class Message(NamedTuple):
    topic: str
    document: dict[str, Any]


@contextmanager
def subscription(url: str) -> Iterator[queue.SimpleQueue[Message]]:
    """Subscribe before opening many ports: paho's thread cannot use a descriptor above 1023."""
    messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.suppress_exceptions = True  # a payload that is not JSON must not end the thread
    client.on_connect = lambda *_: client.subscribe(f"{ROOT}/#", qos=1)  # type: ignore[assignment]
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: messages.put(
        Message(message.topic, msgspec.json.decode(message.payload, type=dict))
    )
    client.connect(*broker_address(url))
    client.loop_start()
    try:
        if not subscribed.wait(_SUBSCRIBING_S):
            raise InputError(f"{url}: the broker took no subscription. Check that it allows this client.")
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()
