"""The hub's connection to a broker, driven from the hub's own loop.

paho's thread cannot use a descriptor above 1023, and after a reconnection paho re-sends all that it
was ever given, however stale. So each connection gets a fresh client, and events wait in our own
bounded outbox until the broker acknowledges them.

A frozen broker would find old events in its socket when it thaws. So the connection is reset before
they expire, and each batch follows a ping: the broker fails in answering that, and reads no further.
"""

import logging
import math
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode

from firmware_protocol.errors import InputError

from ..loading import AnyModel
from .broker import Broker
from .outbox import Outbox
from .presence import Presence
from .topics import topic

log = logging.getLogger(__name__)

# A broker that acknowledges nothing for this long may be frozen.
FROZEN_AFTER_S = 0.5
_RESET_BEFORE_EXPIRY_S = 0.2  # two ticks
_READ_EVERY_S = 0.25  # acknowledgements can wait, and cost less several at a time
_RECONNECT_EVERY_S = 1.0
_CLOSING_S = 2.0
_MOST_READS = 500
_HUNG_UP_EARLY = "it hung up before the login. Check the port, mqtt:// or mqtts://, and `cert_file`"
_PING = b"\xc0\x00"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


@contextmanager
def _in_one_segment(connection: Any) -> Iterator[None]:
    """paho writes each message on its own, and every segment costs the kernel a trip through its stack."""

    def cork(on: bool) -> None:
        with suppress(OSError, AttributeError):  # Linux only, and the socket may have closed
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)

    cork(True)
    yield
    cork(False)


def hub_status(models: Sequence[AnyModel]) -> dict[str, Any]:
    return {"version": version("turncue"), "models": [model.name for model in models]}


class Publisher:
    def __init__(
        self,
        broker: Broker | str,
        hub: str,
        status: dict[str, Any],
        clock: Callable[[], float] = time.monotonic,
        *,
        quiet: bool = False,
    ) -> None:
        """`status` goes out as the hub's own, with its state. `clock` is the one that events expire by.

        If `quiet`, the caller reports `trouble` itself.
        """
        self.broker, self._hub = Broker.named(broker), hub
        self.outbox, self.presence = Outbox(clock), Presence(hub, status)
        self.connected, self.connections = False, 0
        self.trouble, self._quiet = "", quiet
        self._client: Client | None = None
        self._dialling: Future[Client] | None = None
        self._next_dial_s = self._next_read_s = self._answered_s = -math.inf
        self._state = "online"
        self._announcement: int | None = None  # its number, until it is acknowledged

    def send(self, document: dict[str, Any], expires_s: float) -> None:
        self.outbox.add(topic(self._hub, document["wearer"], document["task"]), document, expires_s)

    def set_wearer_status(self, wearer: str, status: dict[str, Any] | None) -> None:
        """None clears it from the broker."""
        self.presence.set_wearer(wearer, status)

    def set_hub_status(self, status: dict[str, Any]) -> None:
        if status != self.presence.status:
            self.presence.status, self.presence.due = status, True

    def service(self) -> None:
        """Call once a tick. It never waits."""
        client, now_s = self._client, time.monotonic()
        if client is None:
            self._dial(now_s)
            return
        outbox, presence = self.outbox, self.presence
        if now_s >= self._next_read_s or not self.connected:
            self._next_read_s = now_s + _READ_EVERY_S
            if not self._read(client):
                self._hang_up("the connection was lost")
                return
        presence.clear_leftovers(now_s)
        if not outbox.unacknowledged:
            self._answered_s = now_s
        elif now_s - self._answered_s > FROZEN_AFTER_S and outbox.holds_one_expiring(_RESET_BEFORE_EXPIRY_S):
            self._hang_up("it has stopped answering")
            return
        if self.connected and (outbox.waiting or presence.changed or presence.due):
            with _in_one_segment(client.socket()):
                self._hand_over(client)
        if client.want_write() and client.loop_write() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._hang_up("the connection was lost")

    def settle(self, within_s: float) -> bool:
        """Wait until the broker has everything, and say whether it does."""
        deadline_s = time.monotonic() + within_s
        while True:
            self._next_read_s = -math.inf
            self.service()
            if self.connected and not (self.outbox or self._announcement or self.presence.due):
                return True
            if time.monotonic() > deadline_s:
                return False
            time.sleep(0.002)

    def close(self, last_status: Callable[[], dict[str, Any]] | None = None) -> None:
        """`last_status` is asked for once every event has been acknowledged or dropped."""
        settled = self.connected and self.settle(_CLOSING_S)
        self.outbox.drop_all()
        if last_status:
            self.set_hub_status(last_status())
        self._state, self.presence.due = "offline", True
        if settled and self.settle(_CLOSING_S) and self._client:
            self._client.disconnect()
            self._client.loop_write()
        if self.outbox.dropped:
            counts = (f"{count} {reason.replace('_', ' ')}" for reason, count in self.outbox.dropped.items())
            log.warning("%s: some events were dropped: %s.", self.broker.url, ", ".join(counts))
        self._quiet = True
        self._hang_up("it is closed")

    def _read(self, client: Client) -> bool:
        """All that has come, of which paho takes only a little at a time. Says whether the link stands."""
        connection: Any = client.socket()
        for _ in range(_MOST_READS):
            if client.socket() is None:
                return False
            if not (self._readable.poll(0) or (self.broker.tls and connection.pending())):
                break
            if client.loop_read():
                return False
        return not client.loop_misc() and client.socket() is not None

    def _hand_over(self, client: Client) -> None:
        connection: Any = client.socket()
        if client.want_write():  # what is given now would grow old in paho's queue
            return
        if self.outbox.waiting:
            try:
                connection.send(_PING)
            except OSError:
                self._hang_up("the connection was lost")
                return
            self.outbox.hand_over(lambda name, payload: client.publish(name, payload, qos=1).mid)
        # A wearer's status needs no acknowledgement: all of them go out again on each new connection.
        for name, payload in self.presence.changed.items():
            client.publish(name, payload, retain=True)
        self.presence.changed.clear()
        if self.presence.due and not self._announcement:
            self.presence.due, payload = False, self.presence.payload(self._state)
            self._announcement = client.publish(self.presence.topic, payload, qos=1, retain=True).mid

    def _dial(self, now_s: float) -> None:
        """Name look-up and connecting can block for seconds, so they get a thread."""
        if self._dialling is None:
            if now_s >= self._next_dial_s:
                self.outbox.drop_expired()
                self._dialling = Future()
                threading.Thread(target=self._connect, args=[self._dialling], daemon=True).start()
        elif self._dialling.done():
            dialled, self._dialling = self._dialling, None
            if error := dialled.exception():
                self._hang_up(str(error))
            else:
                self._client = dialled.result()

    def _connect(self, result: Future[Client]) -> None:
        # With the same id each time, the broker ends a connection that we have already given up.
        client = self.broker.client(f"turncue-{self.presence.instance}", reconnect=False)
        client.max_inflight_messages_set(0)
        client.will_set(self.presence.topic, self.presence.will(), qos=1, retain=True)
        client.on_connect, client.on_publish = self._on_connect, self._on_acknowledged
        client.on_message = self._on_message
        try:
            self.broker.connect(client)
            connection: Any = client.socket()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._readable = select.poll()
            self._readable.register(connection, select.POLLIN)
        except InputError as error:
            result.set_exception(error)
        except (OSError, AttributeError):
            result.set_exception(InputError(_HUNG_UP_EARLY))
        else:
            result.set_result(client)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._warn(f"it refused the connection ({reason}). Check `username` and the password")
            return
        if self.trouble and not self._quiet:
            log.info("%s: connected.", self.broker.url)
        self.connected, self.trouble = True, ""
        self.connections += 1
        self.presence.connected(time.monotonic())
        # Of the wearers' statuses, only those that are retained now are of interest.
        client.subscribe([(self.presence.topic, 0), (self.presence.wearer_topics, 0)])
        client.unsubscribe(self.presence.wearer_topics)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if self._state == "online":
            self.presence.hear(message.topic, bytes(message.payload), retained=message.retain)

    def _on_acknowledged(self, _client: Client, _data: Any, mid: int, _reason: Any, _properties: Any) -> None:
        if mid == self._announcement:
            self._announcement = None
        elif mid in self.outbox.unacknowledged:
            self._answered_s = time.monotonic()
            self.outbox.acknowledge(mid)

    def _hang_up(self, cause: str) -> None:
        if self._client and not self.connected:
            cause = _HUNG_UP_EARLY
        self._warn(cause)
        connection: Any = self._client and self._client.socket()
        if connection:
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            connection.close()
        self._client, self.connected, self._announcement = None, False, None
        self.outbox.take_back()
        self._next_dial_s = time.monotonic() + _RECONNECT_EVERY_S

    def _warn(self, cause: str) -> None:
        if not self.trouble and not self._quiet:
            log.warning("Broker %s: %s. Events wait until it is back or they expire.", self.broker.url, cause)
        self.trouble = self.trouble or cause
