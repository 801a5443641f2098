"""One link, frame by frame, for those who build badges. Each frame is judged by the hub's own driver."""

import re
from typing import NamedTuple

from . import frames
from .driver import BadgeSettings, Described, Discarded, Report, Send
from .frames import EVERY_BADGE, HEADER, MAX_FRAME_BYTES, BadFrameError, FrameType
from .native import HELLO_EVERY_S, NativeDriver

MOST_BADGES = 256  # on one link
TEXT = "text, not a frame"
# A frame never matches, since its second byte on the wire is its version.
_TEXT_LINES = re.compile(rb"[^\x00-\x08]+\n")


class Seen(NamedTuple):
    """The bytes between two zeros, and what the hub makes of them: None if it ignores them.

    A piece that could not be unsealed has no type or ids.
    """

    time_s: float
    piece: bytes
    report: Report | None
    frame_type: int | None = None
    badge_id: int | None = None
    boot_id: int | None = None


class Monitor:
    def __init__(self, probe_every_s: float, hello_every_s: float = float("inf")) -> None:
        """It also says hello at the start, and for as long as it has met an undescribed badge or none."""
        self._probe_every_s, self._hello_every_s = probe_every_s, hello_every_s
        self._probed_s = self._greeted_s = -float("inf")
        self._hello_wanted = True
        self._drivers: dict[int, NativeDriver] = {}
        self._described: dict[int, Described] = {}
        self._unfinished = b""
        self.probes = 0  # sent since a badge was first described

    def due(self, now_s: float) -> bytes:
        """What to write to the link now."""
        data = b""
        wanted = self._hello_wanted or not self._described
        if now_s - self._greeted_s >= (HELLO_EVERY_S if wanted else self._hello_every_s):
            self._greeted_s, self._hello_wanted = now_s, False
            data += frames.seal(FrameType.HELLO, EVERY_BADGE, 0)
        if self._described and now_s - self._probed_s >= self._probe_every_s:
            self._probed_s = now_s
            self.probes += 1
            data += NativeDriver().probe(0, now_s)
        return data

    def take(self, data: bytes, read_s: float) -> list[Seen]:
        pieces, self._unfinished = frames.split(self._unfinished, data)
        # A badge that sends no zeros would otherwise seem silent.
        if text := _TEXT_LINES.match(self._unfinished):
            pieces.append(text[0])
            self._unfinished = self._unfinished[text.end() :]
        if len(self._unfinished) > MAX_FRAME_BYTES:
            pieces.append(self._unfinished)
            self._unfinished = b""
        return [self._examine(piece, read_s) for piece in pieces if piece]

    def _examine(self, piece: bytes, read_s: float) -> Seen:
        try:
            _, frame_type, badge_id, boot_id = HEADER.unpack_from(frames.unseal(piece))
            driver = self._driver(badge_id)
        except BadFrameError as error:
            return Seen(read_s, piece, Discarded(0, TEXT if _TEXT_LINES.fullmatch(piece) else str(error)))
        reports = driver.decode([(0, piece + b"\0", read_s)])
        self._hello_wanted |= any(isinstance(report, Send) for report in reports)
        report = next((report for report in reports if not isinstance(report, Send)), None)
        if isinstance(report, Described):
            self._described[badge_id] = report
        elif report is None and frame_type == FrameType.DESCRIPTION:  # a repeat
            report = self._described[badge_id]
        return Seen(read_s, piece, report, frame_type, badge_id, boot_id)

    def _driver(self, badge_id: int) -> NativeDriver:
        if badge_id not in self._drivers:
            if len(self._drivers) == MOST_BADGES:
                raise BadFrameError("too many badge ids")
            driver = self._drivers[badge_id] = NativeDriver()
            driver.attach(0, [BadgeSettings(0, badge_id)])
            driver.opened(0, -float("inf"))
        return self._drivers[badge_id]
