"""The options that say where a command's jobs run."""

from typing import Annotated

import typer

Jobs = Annotated[int, typer.Option(metavar="N", min=1, help="Work in this many processes.")]
Dask = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on this Dask cluster. The recordings are sent to it."),
]
