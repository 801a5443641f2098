"""How a command that runs on is stopped, or told to reload."""

import signal
import threading


def stop_on_signals() -> threading.Event:
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # nohup is obeyed
    return _set_by(signal.SIGINT, signal.SIGTERM, *hang_up)


def reload_on_sighup() -> threading.Event:
    """Call it after `stop_on_signals`."""
    return _set_by(signal.SIGHUP)


def _set_by(*numbers: int) -> threading.Event:
    event = threading.Event()
    for number in numbers:
        # On a thread, since the handler may interrupt a wait that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=event.set).start())
    return event
