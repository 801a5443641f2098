"""`turncue study TASK`. A task adds a file to studies/, and a line here."""

from collections.abc import Callable

import typer

STUDIES: list[Callable[..., None]] = []

study = typer.Typer(help="Run a source paper's experiments on your own data.", no_args_is_help=True)
for command in STUDIES:
    study.command()(command)
