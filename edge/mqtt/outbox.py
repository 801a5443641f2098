"""Events on their way to a broker. Each one ends up either acknowledged or counted as dropped."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ..events import rfc3339

OUTBOX_EVENTS = 10_000  # past this the oldest is dropped
_MOST_UNACKNOWLEDGED = 500
_STAMPS = ("time", "expires", "start", "end")
_CLOCK_STEP_S = 0.25


class _Waiting(NamedTuple):
    topic: str
    document: dict[str, Any]
    expires_s: float
    # The wall clock less the monotonic one, when the document was stamped.
    wall_offset_s: float
    # It went to a connection that was lost, so the broker may have had it.
    tried: bool = False


class Outbox:
    def __init__(self, clock: Callable[[], float]) -> None:
        """`clock` is the one that events expire by."""
        self._clock = clock
        self.waiting: deque[_Waiting] = deque()
        self.unacknowledged: dict[int, _Waiting] = {}
        self.made = self.acknowledged = 0
        self.dropped: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.waiting) + len(self.unacknowledged)

    def add(self, topic: str, document: dict[str, Any], expires_s: float) -> None:
        self.made += 1
        if len(self.waiting) >= OUTBOX_EVENTS:
            self.waiting.popleft()
            self.dropped["outbox_full"] += 1
        self.waiting.append(_Waiting(topic, document, expires_s, time.time() - time.monotonic()))

    def hand_over(self, publish: Callable[[str, bytes], int]) -> None:
        """`publish` gives the number by which the broker will acknowledge."""
        while self.waiting and len(self.unacknowledged) < _MOST_UNACKNOWLEDGED:
            event, unix_s = self.waiting.popleft(), time.time()
            step_s = unix_s - time.monotonic() - event.wall_offset_s
            if event.expires_s <= self._clock():
                self._count_expired(event)
                continue
            document = event.document | {"sent": rfc3339(unix_s)}
            if abs(step_s) > _CLOCK_STEP_S:
                for key in document.keys() & _STAMPS:
                    document[key] = rfc3339(datetime.fromisoformat(document[key]).timestamp() + step_s)
            self.unacknowledged[publish(event.topic, msgspec.json.encode(document))] = event

    def acknowledge(self, number: int) -> None:
        self.acknowledged += self.unacknowledged.pop(number, None) is not None

    def holds_one_expiring(self, within_s: float) -> bool:
        """Among those that the broker has yet to acknowledge."""
        first_s = min((event.expires_s for event in self.unacknowledged.values()), default=math.inf)
        return first_s <= self._clock() + within_s

    def take_back(self) -> None:
        """The connection is lost, so what it had not acknowledged waits for the next."""
        self.waiting.extendleft(
            event._replace(tried=True) for event in reversed(self.unacknowledged.values())
        )
        self.unacknowledged.clear()

    def drop_expired(self) -> None:
        now_s, events, self.waiting = self._clock(), self.waiting, deque()
        for event in events:
            if event.expires_s > now_s:
                self.waiting.append(event)
            else:
                self._count_expired(event)

    def drop_all(self) -> None:
        self.take_back()
        self.drop_expired()
        self.dropped += Counter(unsent_at_exit=len(self.waiting))
        self.waiting.clear()

    def _count_expired(self, event: _Waiting) -> None:
        self.dropped["unconfirmed" if event.tried else "expired"] += 1
