"""Text for a person at a terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.table import Table


def printable(text: str) -> str:
    """Names come from files and badges, and must not steer the terminal or forge a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def table_of(rows: Sequence[Mapping[str, object]], title: str | None = None) -> "Table":
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    headings = [Column(Text(printable(name)), overflow="fold") for name in (rows[0] if rows else ())]
    table = Table(
        *headings, title=title and Text(printable(title)), box=box.SIMPLE_HEAD, title_justify="left"
    )
    for row in rows:
        table.add_row(
            *(cell if isinstance(cell, Text) else Text(printable(str(cell))) for cell in row.values())
        )
    return table


def print_table(rows: Sequence[Mapping[str, object]], title: str | None = None) -> None:
    from rich.console import Console

    if rows:
        console = Console()
        (console if console.is_terminal else Console(width=200)).print(table_of(rows, title))
