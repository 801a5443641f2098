"""The hub's connection to a broker, driven from the hub's own loop.

paho's thread cannot use a descriptor above 1023, and after a reconnection paho re-sends all that it
was ever given, however stale. So each connection gets a fresh client, and events wait in our own
bounded outbox until the broker acknowledges them.
"""

import logging
import secrets
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from ..config import broker_address
from ..events import rfc3339
from ..loading import AnyModel
from .topics import topic

log = logging.getLogger(__name__)

OUTBOX_EVENTS = 10_000  # past this the oldest is dropped
_MOST_UNACKNOWLEDGED = 500
_RECONNECT_EVERY_S = 1.0
_KEEP_ALIVE_S = 10
_IDLE_POLL_S = 1.0
_CLOSING_S = 2.0


class _Waiting(NamedTuple):
    topic: str
    document: dict[str, Any]
    expires_s: float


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
        url: str,
        hub: str,
        status: dict[str, Any],
        clock: Callable[[], float] = time.monotonic,
        *,
        quiet: bool = False,
    ) -> None:
        """`status` goes out as the hub's own, with its state. `clock` is the one that events expire by.

        If `quiet`, the caller reports `trouble` itself.
        """
        self._url, self._address, self._hub, self._clock = url, broker_address(url), hub, clock
        self._status = status
        self._client: Client | None = None
        self._dialling: Future[Client] | None = None
        self.connected = False
        self.trouble, self._quiet = "", quiet
        self._next_dial_s = self._next_poll_s = -float("inf")
        self._outbox: deque[_Waiting] = deque()
        self._unacknowledged: dict[int, _Waiting | None] = {}
        self._retained: dict[str, bytes] = {}
        self._changed: set[str] = set()
        self.dropped: Counter[str] = Counter()

    @property
    def backlog(self) -> int:
        return len(self._outbox) + len(self._unacknowledged)

    def send(self, document: dict[str, Any], expires_s: float) -> None:
        if len(self._outbox) >= OUTBOX_EVENTS:
            self._outbox.popleft()
            self.dropped["outbox full"] += 1
        self._outbox.append(
            _Waiting(topic(self._hub, document["wearer"], document["task"]), document, expires_s)
        )

    def set_wearer_status(self, wearer: str, status: dict[str, Any]) -> None:
        name = topic(self._hub, wearer, "status")
        self._retained[name] = msgspec.json.encode(status)
        self._changed.add(name)

    def set_hub_status(self, status: dict[str, Any]) -> None:
        if status != self._status:
            self._status = status
            if self._client and self.connected:
                self._announce(self._client, "online")

    def service(self) -> None:
        """Call once a tick. It never waits."""
        client, now_s = self._client, time.monotonic()
        if client is None:
            self._dial(now_s)
            return
        if self._unacknowledged or not self.connected or now_s >= self._next_poll_s:
            self._next_poll_s = now_s + _IDLE_POLL_S
            if client.loop_read() or client.loop_misc() or client.socket() is None:
                self._hang_up("the connection was lost")
                return
        if self.connected and (self._outbox or self._changed):
            with _in_one_segment(client.socket()):
                self._hand_over(client)
        if client.want_write() and client.loop_write() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._hang_up("the connection was lost")

    def settle(self, within_s: float) -> bool:
        """Wait until the broker has everything, and say whether it does."""
        deadline_s = time.monotonic() + within_s
        while True:
            self.service()
            if self.connected and not self.backlog:
                return True
            if time.monotonic() > deadline_s:
                return False
            time.sleep(0.002)

    def close(self) -> None:
        if self.connected and self.settle(_CLOSING_S) and self._client:
            self._announce(self._client, "offline")
            if self.settle(_CLOSING_S):
                self._client.disconnect()
                self._client.loop_write()
        if self._outbox:
            self.dropped["unsent at exit"] += len(self._outbox)
        if self.dropped:
            counts = ", ".join(f"{count} {reason}" for reason, count in self.dropped.items())
            log.warning("%s: some events were dropped: %s.", self._url, counts)
        self._quiet = True
        self._hang_up("it is closed")

    def _hand_over(self, client: Client) -> None:
        while self._outbox and len(self._unacknowledged) < _MOST_UNACKNOWLEDGED:
            waiting = self._outbox.popleft()
            if waiting.expires_s <= self._clock():
                self.dropped["expired"] += 1
                continue
            payload = msgspec.json.encode(waiting.document | {"sent": rfc3339(time.time())})
            self._unacknowledged[client.publish(waiting.topic, payload, qos=1).mid] = waiting
        # Status needs no acknowledgement: all of it goes out again on each new connection.
        if self._changed and not client.want_write():
            for name in self._changed:
                client.publish(name, self._retained[name], retain=True)
            self._changed.clear()

    def _hub_status(self, state: str) -> tuple[str, bytes]:
        return topic(self._hub, "status"), msgspec.json.encode({"state": state, **self._status})

    def _announce(self, client: Client, state: str) -> None:
        self._unacknowledged[client.publish(*self._hub_status(state), qos=1, retain=True).mid] = None

    def _dial(self, now_s: float) -> None:
        """Name look-up and connecting can block for seconds, so they get a thread."""
        if self._dialling is None:
            if now_s >= self._next_dial_s:
                self._dialling = Future()
                threading.Thread(target=self._connect, args=[self._dialling], daemon=True).start()
        elif self._dialling.done():
            dialled, self._dialling = self._dialling, None
            if error := dialled.exception():
                self._hang_up(f"it cannot be reached ({error})")
            else:
                self._client = dialled.result()

    def _connect(self, result: Future[Client]) -> None:
        client = Client(
            CallbackAPIVersion.VERSION2, f"turncue-{secrets.token_hex(7)}", reconnect_on_failure=False
        )
        client.max_inflight_messages_set(0)
        client.will_set(*self._hub_status("offline"), qos=1, retain=True)
        client.on_connect, client.on_publish = self._on_connect, self._on_acknowledged
        try:
            client.connect(*self._address, _KEEP_ALIVE_S)
            connection: Any = client.socket()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, ValueError, AttributeError) as error:
            result.set_exception(error)
        else:
            result.set_result(client)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._warn(f"it refused the connection ({reason})")
            return
        if self.trouble and not self._quiet:
            log.info("%s: connected.", self._url)
        self.connected, self.trouble, self._changed = True, "", set(self._retained)
        self._announce(client, "online")

    def _on_acknowledged(self, _client: Client, _data: Any, mid: int, _reason: Any, _properties: Any) -> None:
        self._unacknowledged.pop(mid, None)

    def _hang_up(self, cause: str) -> None:
        self._warn(cause)
        if self._client and (connection := self._client.socket()):
            connection.close()
        self._client, self.connected = None, False
        self._outbox.extendleft(reversed([waiting for waiting in self._unacknowledged.values() if waiting]))
        self._unacknowledged.clear()
        self._next_dial_s = time.monotonic() + _RECONNECT_EVERY_S

    def _warn(self, cause: str) -> None:
        if not self.trouble and not self._quiet:
            log.warning("Broker %s: %s. Events wait until it is back or they expire.", self._url, cause)
        self.trouble = self.trouble or cause
