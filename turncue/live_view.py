"""What a subscriber makes of the messages: a table of who is speaking, and who is about to."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from rich.table import Table
from rich.text import Text

from edge.mqtt.subscriber import Message
from edge.voice_sources import VOICE_CHANNEL

from .terminal import table_of

_SPEAKING = {
    True: Text("● speaking", "bold green"),
    False: Text("  silent  ", "dim"),
    None: Text("  ?       ", "dim"),
}
_ADDRESSEES = {"on_talk": "system", "off_talk_self": "self", "off_talk_other": "other"}


def _told_by(model: str) -> str:
    return "voice" if model == VOICE_CHANNEL else "model"


def _addressed(event: dict[str, Any]) -> str:
    return f"{_ADDRESSEES.get(event['label'], event['label'])} {event['probability']:.0%}"


class LiveView:
    def __init__(self, title: str) -> None:
        self._title = title
        self._status: dict[str, dict[str, Any]] = {}
        self._latest: dict[tuple[str, str], dict[str, Any]] = {}
        self._outcomes: Counter[tuple[str, str]] = Counter()

    def take(self, message: Message) -> None:
        _, _, _, *levels = map(unquote, message.topic.split("/"))
        match levels:
            case [wearer, "status"] if not message.document:
                self._status.pop(wearer, None)
            case [wearer, "status"]:
                self._status[wearer] = message.document
            case [wearer, "outcome"]:
                self._outcomes[wearer, message.document["label"]] += 1
            case [wearer, task]:
                self._latest[wearer, task] = message.document

    def table(self) -> Table:
        return table_of([self._row(wearer) for wearer in sorted(self._status)], self._title)

    def _row(self, wearer: str) -> dict[str, object]:
        speaking = self._latest.get((wearer, "speaking"), {})
        intention = self._latest.get((wearer, "intention"))
        about_to = Text()
        if intention and datetime.fromisoformat(intention["expires"]) > datetime.now(UTC):
            about_to = Text(f"▲ {intention['label']} {intention['probability']:.0%}", "bold yellow")
        addressee = self._latest.get((wearer, "addressee"))
        spoke, did_not = (self._outcomes[wearer, label] for label in ("spoke", "did_not_speak"))
        return {
            "wearer": wearer,
            "group": speaking.get("group", ""),
            "now": _SPEAKING[self._status[wearer]["speaking"]],
            "told by": _told_by(speaking["model"]) if speaking else "",
            "about to speak": about_to,
            "then spoke": f"{spoke} of {spoke + did_not}",
            "spoke to": _addressed(addressee) if addressee else "",
        }
