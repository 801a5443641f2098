from pathlib import Path
from typing import Annotated

import typer

from .options import stop_on_signals


def run(config: Annotated[Path, typer.Argument(metavar="HUB.toml")]) -> None:
    """Run the hub until it is interrupted."""
    stop = stop_on_signals()
    from edge.hub import Hub

    Hub.from_file(config).run(stop)
