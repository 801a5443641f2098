import gc
from pathlib import Path
from typing import Annotated

import typer

from .stopping import reload_on_sighup, stop_on_signals


def run(config: Annotated[Path, typer.Argument(metavar="HUB.toml")]) -> None:
    """Run the hub until it is interrupted. SIGHUP makes it read HUB.toml again."""
    stop, reload = stop_on_signals(), reload_on_sighup()
    from edge.hub import Hub

    hub = Hub.from_file(config, reload)
    # A tick makes many short-lived tuples and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    hub.run(stop)
