"""A small broker inside the hub, on loopback only, for when none is configured."""

import asyncio
import logging
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOPBACK = "127.0.0.1"
_STOPPING_S = 2.0


def _free_port(preferred: int) -> int:
    with suppress(OSError), socket.create_server((_LOOPBACK, preferred)) as probe:
        return probe.getsockname()[1]
    return _free_port(0) if preferred else 0


@contextmanager
def embedded_broker(preferred_port: int = 0) -> Iterator[str]:
    """Gives its URL, which has another port if the preferred one is taken."""
    with warnings.catch_warnings(action="ignore"):
        from amqtt.broker import Broker
    for name in ("amqtt", "transitions"):  # they log each client that comes or goes
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address = f"{_LOOPBACK}:{_free_port(preferred_port)}"
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    loop.set_exception_handler(lambda _loop, context: logging.getLogger(__name__).debug("%s", context))
    broker = Broker(settings, loop)
    loop.run_until_complete(broker.start())
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        yield f"mqtt://{address}"
    finally:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(_STOPPING_S)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        runner.close()  # which also cancels the tasks that amqtt leaves behind
