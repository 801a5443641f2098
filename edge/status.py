"""Each wearer's retained status: sent when it changes, and again before it expires."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .events import Event, rfc3339
from .ingest import Ingest

OFFLINE_AFTER_S = 2.5
REFRESH_EVERY_S = 10.0
LIFETIME_S = 25.0
_REVIEW_EVERY_S = 0.5


class WearerStatus:
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest
        self._badges: dict[str, list[int]] = {}
        self._removed: set[str] = set()
        self._online: set[str] = set()
        self._speaking: dict[str, bool] = {}
        self._slow_figures: dict[str, dict[str, Any]] = {}
        self._next_review_s = self._next_refresh_s = -math.inf
        self.follow()

    def follow(self, reset: Collection[str] = ()) -> None:
        """After the roster has changed. Of those who are `reset`, it is not known whether they speak."""
        before, self._badges = self._badges, {}
        for number, badge in self._ingest.roster.in_use():
            self._badges.setdefault(badge.wearer, []).append(number)
        self._removed = (self._removed | before.keys()) - self._badges.keys()
        self._online -= self._removed
        for wearer in reset:
            self._speaking.pop(wearer, None)
            self._slow_figures.pop(wearer, None)
        self.renew()

    def renew(self) -> None:
        """Makes every status due."""
        self._next_review_s = self._next_refresh_s = -math.inf

    def changes(
        self, events: Sequence[Event], now_s: float, resting: Collection[str] = ()
    ) -> Iterator[tuple[str, dict[str, Any] | None]]:
        while self._removed:
            yield self._removed.pop(), None
        changed = {wearer for wearer in resting if self._speaking.pop(wearer, None) is not None}
        for event in events:
            if event.task == "speaking" and event.wearer in self._badges:
                self._speaking[event.wearer] = event.label == "speaking"
                changed.add(event.wearer)
        stale = self._review(now_s) if now_s >= self._next_review_s or changed - self._online else set()
        if changed or stale:
            expires = rfc3339(time.time() + LIFETIME_S)
            for wearer in stale:
                self._slow_figures[wearer] = self._figures(wearer)
            for wearer in changed | stale:
                yield wearer, self._document(wearer, expires)

    def farewells(self) -> Iterator[tuple[str, dict[str, Any]]]:
        self._online.clear()
        expires = rfc3339(time.time() + LIFETIME_S)
        for wearer in self._slow_figures:
            self._slow_figures[wearer] = self._figures(wearer)
            yield wearer, self._document(wearer, expires)

    def _review(self, now_s: float) -> set[str]:
        """The wearers whose whole status is due."""
        self._next_review_s = now_s + _REVIEW_EVERY_S
        heard = self._ingest.health.heard_since(now_s - OFFLINE_AFTER_S).tolist()
        online = {wearer for wearer, own in self._badges.items() if any(map(heard.__getitem__, own))}
        for wearer in self._online - online:
            self._speaking.pop(wearer, None)
        due, self._online = online ^ self._online, online
        if now_s < self._next_refresh_s:
            return due
        self._next_refresh_s = now_s + REFRESH_EVERY_S
        return set(self._badges)

    def _figures(self, wearer: str) -> dict[str, Any]:
        """Of a wearer's badges, the worst."""
        badges, health = self._badges[wearer], self._ingest.health
        batteries = [level for badge in badges if (level := health.battery[badge]) is not None]
        counts = [health.samples(badge) for badge in badges]
        losses = [round(lost / (came + lost), 4) for came, lost in counts if came and lost is not None]
        errors_s = [float(self._ingest.clocks.error_s[badge]) for badge in badges]
        errors_ms = [round(error_s * 1000, 1) for error_s in errors_s if not math.isnan(error_s)]
        return {
            "battery": min(batteries, default=None),
            "loss": max(losses, default=None),
            "samples": sum(came for came, _ in counts),
            "lost_samples": sum(lost or 0 for _, lost in counts) if losses else None,
            "clock_error_ms": max(errors_ms, default=None),
        }

    def _document(self, wearer: str, expires: str) -> dict[str, Any]:
        online = wearer in self._online
        speaking = self._speaking.get(wearer) if online else None
        return {"online": online, "speaking": speaking, **self._slow_figures[wearer], "expires": expires}
