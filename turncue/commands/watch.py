import json
import math
import queue
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from .options import positive
from .stopping import stop_on_signals

if TYPE_CHECKING:
    from edge.mqtt.subscriber import Message

    from ..live_view import LiveView

_REDRAW_EVERY_S = 0.1
_MOST_DRAWING = 0.3  # share of the time, however many rows there are


def watch(
    broker: Annotated[
        str, typer.Argument(metavar="BROKER", help="A URL, or a HUB.toml whose [mqtt] table has the login.")
    ] = "mqtt://127.0.0.1:1883",
    hub: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this hub.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", callback=positive)] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event, and no table.")] = False,
) -> None:
    """Show every hub on a broker: who is speaking, and who is about to."""
    stop = stop_on_signals()
    from edge.mqtt.subscriber import subscription

    from ..live_view import LiveView

    with subscription(broker) as messages:
        follow(messages, None if jsonl else LiveView(), seconds or math.inf, stop, hub or [])


def follow(
    messages: "queue.SimpleQueue[Message]",
    view: "LiveView | None",
    seconds: float,
    stop: threading.Event,
    hubs: list[str] | None = None,
) -> None:
    """With no view, it prints each event as JSON."""
    batches = _batches(messages, seconds, stop, hubs or [])
    if view is None:
        for message in (message for batch in batches for message in batch):
            if "task" in message.document:
                print(json.dumps(message.document), flush=True)
        return
    from rich.live import Live

    with Live(auto_refresh=False) as live:
        for batch in batches:
            for message in batch:
                view.take(message)
            began_s = time.thread_time()
            live.update(view.tables(), refresh=True)
            stop.wait(max((time.thread_time() - began_s) / _MOST_DRAWING - _REDRAW_EVERY_S, 0))
    print()


def _batches(
    messages: "queue.SimpleQueue[Message]", seconds: float, stop: threading.Event, hubs: list[str]
) -> Iterator[list["Message"]]:
    from edge.mqtt.topics import topic

    wanted, end_s = tuple(f"{topic(hub)}/" for hub in hubs) or "", time.monotonic() + seconds
    while time.monotonic() < end_s and not stop.wait(_REDRAW_EVERY_S):
        batch = [messages.get() for _ in range(messages.qsize())]
        yield [message for message in batch if message.topic.startswith(wanted)]
