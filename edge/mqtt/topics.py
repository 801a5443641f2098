"""Topic names. A name of the user's is always exactly one level."""

from functools import lru_cache
from urllib.parse import quote

ROOT = "turncue/v1"


@lru_cache(maxsize=1 << 15)
def topic(*levels: str) -> str:
    return "/".join([ROOT, *map(_escape, levels)])


def _escape(level: str) -> str:
    return "".join(
        quote(letter, safe="", errors="replace") if letter in "/+#%" or not letter.isprintable() else letter
        for letter in level
    )
