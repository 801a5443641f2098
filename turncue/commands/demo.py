import json
import logging
import math
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Seed, positive, stop_on_signals

if TYPE_CHECKING:
    from edge.mqtt.subscriber import Message

log = logging.getLogger(__name__)

MODELS = ("speaking-demo", "intention-demo", "addressee-demo")
TITLE = "Simulated badges, and models trained on simulated signals"
_REDRAW_EVERY_S = 0.1
# Every badge senses skin conductance. The heavier streams go to so many of the first badges.
_SENT_BY_FIRST = {"audio": 4, "eeg": 4, "bvp": 8}


def demo(
    badges: Annotated[int, typer.Option(metavar="N", min=1)] = 4,
    seconds: Annotated[float, typer.Option(metavar="S", callback=positive)] = 30,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event, and no table.")] = False,
    seed: Seed = 0,
) -> None:
    """Virtual badges, the hub, a broker and a subscriber, end to end."""
    stop = stop_on_signals()
    from concurrent.futures import ThreadPoolExecutor

    import msgspec

    from edge.config import HubConfig
    from edge.hub import Hub
    from edge.mqtt.embedded import embedded_broker
    from edge.mqtt.subscriber import subscription
    from simulator.badges import VirtualBadges
    from simulator.conversation import ON_REQUEST, generate

    conversation = generate(badges, math.inf, seed, also=ON_REQUEST)
    numbers = {wearer: number for number, wearer in enumerate(conversation.wearers)}
    conversation.streams = [s for s in conversation.streams if _sends(numbers[s.wearer], s.signal.kind)]
    with ExitStack() as stack:
        url = stack.enter_context(embedded_broker())
        messages = stack.enter_context(subscription(url))
        fleet = stack.enter_context(VirtualBadges([conversation], seed=seed, int16=True))
        config = {"name": "demo", "mqtt": {"url": url}, "model": [{"path": name} for name in MODELS]}
        hub = Hub(msgspec.convert(config | {"badge": fleet.tables()}, HubConfig))
        log.info("%d simulated badges play for %g s, through the broker at %s.", badges, seconds, url)
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stop.set)
        running = [threads.submit(fleet.run, stop), threads.submit(hub.run, stop)]
        for part in running:
            part.add_done_callback(lambda _: stop.set())
        (_print_events if jsonl else _show_table)(_batches(messages, seconds, stop))
    for part in running:
        part.result()


def _sends(badge: int, kind: str) -> bool:
    """Every second badge hears nothing, so that its speech must be told from motion."""
    deaf = badge % 2 and kind in ("voice", "audio")
    return not deaf and badge < _SENT_BY_FIRST.get(kind, math.inf)


def _batches(
    messages: "queue.SimpleQueue[Message]", seconds: float, stop: threading.Event
) -> Iterator[list["Message"]]:
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s and not stop.wait(_REDRAW_EVERY_S):
        yield [messages.get() for _ in range(messages.qsize())]


def _print_events(batches: Iterator[list["Message"]]) -> None:
    for batch in batches:
        for message in batch:
            if "task" in message.document:
                print(json.dumps(message.document), flush=True)


def _show_table(batches: Iterator[list["Message"]]) -> None:
    from rich.live import Live

    from ..live_view import LiveView

    view = LiveView(TITLE)
    with Live(auto_refresh=False) as live:
        for batch in batches:
            for message in batch:
                view.take(message)
            live.update(view.table(), refresh=True)
    print()
