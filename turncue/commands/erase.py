from pathlib import Path
from typing import Annotated

import typer


def erase(
    wearer: Annotated[str, typer.Argument(metavar="WEARER")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Folders inside it count too.")],
) -> None:
    """Remove a person from a hub's recordings, for good."""
    from recordings.segments.erase import erase

    from ..terminal import printable

    segments = erase(wearer, folder)
    print(printable(f"Erased {wearer} from {segments} segment{'s' * (segments != 1)} under {folder}."))
