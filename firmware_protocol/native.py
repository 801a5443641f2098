"""The hub's side of the native protocol.

Python touches each frame only to check it and to find its stream. Counters, clocks and values are
converted for all links at once.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from . import frames
from .driver import (
    BadgeSettings,
    Battery,
    Chunk,
    Described,
    Discarded,
    Driver,
    Fault,
    Packets,
    ProbeAnswered,
    Report,
    Send,
)
from .errors import InputError
from .frames import CRC_BYTES, EVERY_BADGE, HEADER, MAX_STREAMS, TICKS_PER_S, WRAP, BadFrameError, FrameType
from .signals import Ints, Signal, standard_unit

HELLO_EVERY_S = 0.5  # while a badge sends samples that it has not described
# Two boots that send at once are two badges. Neither is believed until one has been silent for this long.
CONTEST_S = 2.0
_MOST_DESCRIPTIONS_A_SECOND = 10  # each one costs the whole hub a pass through its pipeline

# A samples frame opens with bytes that are the same throughout one stream and one boot.
_ADDRESS_BYTES = HEADER.size + 1
_SENDER = slice(2, HEADER.size)  # badge id and boot id
_VALUES_AT = HEADER.size + frames.SAMPLES.size
_OVERHEAD_BYTES = _VALUES_AT + CRC_BYTES
_UNSTARTED = np.iinfo(np.int64).min
_REMEDIES = {
    "unknown protocol version": f"This hub speaks version {frames.VERSION}.",
    "unlisted badge id": "Give each badge on this link a [[badge]] with its id.",
    "bad CRC": 'If this goes on, check the baud rate, or set driver = "lines" for a badge that prints text.',
}


class _Layout(NamedTuple):
    encoding: np.dtype
    channels: int


@dataclass
class _Batch:
    """The samples frames of one layout that wait to be converted."""

    sample_bytes: int
    streams: list[int] = field(default_factory=list)
    frames: list[bytes] = field(default_factory=list)


@dataclass
class _Link:
    listed: dict[int | None, int]
    badges: dict[int | None, int] = field(default_factory=dict)
    unfinished: bytes = b""
    routes: dict[bytes, tuple[int, _Batch]] = field(default_factory=dict)
    greeted_s: float = -np.inf
    # By badge: the sender whom its latest description replaced, and when each of two rivals was last heard.
    replaced: dict[int, bytes] = field(default_factory=dict)
    contests: dict[int, dict[bytes, float]] = field(default_factory=dict)
    # By badge: a second, and how many new descriptions it has sent in it.
    described: dict[int, tuple[int, int]] = field(default_factory=dict)


class _Unwrapper:
    """Makes 32-bit counts keep rising, by taking each as the value nearest to the last one in its row."""

    def __init__(self) -> None:
        self._last = np.zeros(0, np.int64)

    def extend(self, rows: int) -> None:
        self._last = np.append(self._last, np.full(rows, _UNSTARTED))

    def restart(self, rows: int | slice) -> None:
        self._last[rows] = _UNSTARTED

    def __call__(self, rows: Ints, wrapped: Ints) -> Ints:
        last = self._last[rows]
        if last.min() == _UNSTARTED:
            new = (last == _UNSTARTED).nonzero()[0][::-1]  # reversed, so that the earliest stays
            self._last[rows[new]] = wrapped[new]
            last = self._last[rows]
        self._last[rows] = unwrapped = last + (wrapped - last).astype(np.int32)
        return unwrapped

    def one(self, row: int, wrapped: int) -> int:
        return int(self(np.array([row]), np.array([wrapped]))[0])


class NativeDriver(Driver):
    shares_links = counts_from_boot = True

    def __init__(self) -> None:
        self._links: dict[int, _Link] = {}
        self._link_of_badge: dict[int, int] = {}
        self._descriptions: dict[int, bytes] = {}
        self._batches: dict[_Layout, _Batch] = {}
        self._scale = np.empty(0)
        self._counters, self._ticks = _Unwrapper(), _Unwrapper()

    def attach(self, link: int, badges: Sequence[BadgeSettings]) -> list[Described]:
        listed = {settings.id: settings.badge for settings in badges}
        if len(listed) < len(badges) or (None in listed and len(badges) > 1):
            raise InputError("several badges share it, so give each one an id of its own")
        state = self._links.setdefault(link, _Link(listed))
        for badge in set(state.listed.values()) - set(listed.values()):
            self._forget(state, badge)
        state.listed, state.badges = listed, dict(listed)
        self._link_of_badge |= dict.fromkeys(listed.values(), link)
        added = max(max(listed.values()) + 1 - len(self._scale) // MAX_STREAMS, 0)
        self._scale = np.append(self._scale, np.zeros(added * MAX_STREAMS))
        self._counters.extend(added * MAX_STREAMS)
        self._ticks.extend(added)
        return []

    def opened(self, link: int, now_s: float) -> list[Report]:
        listed = self._links[link].listed
        self._links[link] = _Link(listed, dict(listed))
        for badge in listed.values():
            self._descriptions.pop(badge, None)
        return self._greet(link, now_s)

    def probe(self, link: int, now_s: float) -> bytes:
        token = frames.PROBE.pack(int(now_s * TICKS_PER_S) % WRAP)
        return frames.seal(FrameType.PROBE, EVERY_BADGE, 0, token)

    def decode(self, chunks: Sequence[Chunk]) -> list[Report]:
        reports: list[Report] = []
        for number, data, read_s in chunks:
            link = self._links[number]
            pieces, link.unfinished = frames.split(link.unfinished, data)
            for piece in filter(None, pieces):
                try:
                    frame = frames.unseal(piece)
                    route = link.routes.get(frame[:_ADDRESS_BYTES])
                    if route is None:
                        reports += self._handle(number, frame, read_s)
                        continue
                    stream, batch = route
                    value_bytes = len(frame) - _OVERHEAD_BYTES
                    if value_bytes <= 0 or value_bytes % batch.sample_bytes:
                        raise BadFrameError("bad length")
                    batch.streams.append(stream)
                    batch.frames.append(frame)
                except (BadFrameError, struct.error) as error:
                    reason = str(error) if isinstance(error, BadFrameError) else "bad length"
                    reports.append(Discarded(number, reason, _REMEDIES.get(reason, "")))
        return reports + self._convert_batches()

    def _greet(self, link: int, now_s: float) -> list[Report]:
        if now_s - self._links[link].greeted_s < HELLO_EVERY_S:
            return []
        self._links[link].greeted_s = now_s
        return [Send(link, frames.seal(FrameType.HELLO, EVERY_BADGE, 0))]

    def _handle(self, link: int, frame: bytes, read_s: float) -> list[Report]:
        """Any frame but the samples of a described stream."""
        _, frame_type, badge_id, _ = HEADER.unpack_from(frame)
        if not FrameType.DESCRIPTION <= frame_type <= FrameType.BATTERY:
            return []
        badges = self._links[link].badges
        if None in badges:  # no id was configured, so the link belongs to the first badge heard
            badges[badge_id] = badges.pop(None)
        if badge_id not in badges:
            raise BadFrameError("unlisted badge id")
        badge, body = badges[badge_id], frames.body_of(frame)
        if self._is_contested(link, badge, frame, read_s):
            cause = f"two badges have the id {badge_id}, so neither is believed. Give one of them another"
            return [Discarded(link, "two badges with one id"), Fault(link, cause)]
        if frame_type == FrameType.DESCRIPTION:
            return self._describe(link, badge, frame, read_s)
        if frame_type == FrameType.BATTERY:
            return [Battery(badge, min(struct.unpack_from("B", body)[0], 100))]
        if frame_type == FrameType.SAMPLES:
            return [Discarded(link, "samples before their description"), *self._greet(link, read_s)]
        described = self._descriptions.get(badge, b"")[_SENDER] == frame[_SENDER]
        return [self._answer(badge, body, read_s)] if described else self._greet(link, read_s)

    def _is_contested(self, number: int, badge: int, frame: bytes, read_s: float) -> bool:
        link, sender = self._links[number], frame[_SENDER]
        if frame[1] == FrameType.SAMPLES and link.replaced.get(badge) == sender:
            del link.replaced[badge]
            link.contests[badge] = {self._descriptions.get(badge, frame)[_SENDER]: read_s}
            self._forget(link, badge)
        if badge not in link.contests:
            return False
        lately = {rival: at_s for rival, at_s in link.contests[badge].items() if read_s - at_s < CONTEST_S}
        lately.pop(sender, None)
        link.contests[badge] = dict([*lately.items()][-1:]) | {sender: read_s}
        if not lately:
            del link.contests[badge]
        return bool(lately)

    def _forget(self, link: _Link, badge: int) -> None:
        """Its samples are of no use until it is described again."""
        self._descriptions.pop(badge, None)
        for address in [key for key, (stream, _) in link.routes.items() if stream // MAX_STREAMS == badge]:
            del link.routes[address]

    def _answer(self, badge: int, body: bytes, read_s: float) -> ProbeAnswered:
        token, ticks = frames.PROBE_REPLY.unpack_from(body)
        round_trip_s = (int(read_s * TICKS_PER_S) - token) % WRAP / TICKS_PER_S
        badge_time_s = self._ticks.one(badge, ticks) / TICKS_PER_S
        return ProbeAnswered(badge, read_s - round_trip_s, badge_time_s, read_s)

    def _describe(self, number: int, badge: int, frame: bytes, read_s: float) -> list[Report]:
        if self._descriptions.get(badge) == frame:
            return []
        description = frames.unpack_description(frames.body_of(frame))
        link = self._links[number]
        if (former := self._descriptions.get(badge, frame)[_SENDER]) != frame[_SENDER]:
            link.replaced[badge] = former
        self._forget(link, badge)
        second, count = link.described.get(badge, (0, 0))
        link.described[badge] = int(read_s), (count := count + 1 if second == int(read_s) else 1)
        if count > _MOST_DESCRIPTIONS_A_SECOND:
            raise BadFrameError("too many descriptions")
        earlier_packets = self._convert_batches()
        self._descriptions[badge] = frame
        self._counters.restart(slice(badge * MAX_STREAMS, (badge + 1) * MAX_STREAMS))
        self._ticks.restart(badge)
        signals = []
        for place, (signal, encoding, scale) in enumerate(description.streams):
            stream, channels = badge * MAX_STREAMS + place, len(signal.channels)
            unit, factor = standard_unit(signal.kind, signal.unit)
            self._scale[stream] = scale * factor
            signals.append(Signal(signal.kind, signal.channels, unit, signal.rate_hz))
            batch = self._batches.setdefault(
                _Layout(encoding, channels), _Batch(encoding.itemsize * channels)
            )
            address = bytes([frames.VERSION, FrameType.SAMPLES, *frame[_SENDER], place])
            link.routes[address] = (stream, batch)
        return [*earlier_packets, Described(badge, tuple(signals), description.simulated)]

    def _convert_batches(self) -> list[Report]:
        reports: list[Report] = []
        for layout, batch in self._batches.items():
            if batch.frames:
                reports += self._convert(layout, batch)
                batch.streams, batch.frames = [], []
        return reports

    def _convert(self, layout: _Layout, batch: _Batch) -> list[Report]:
        stream = np.array(batch.streams)
        payloads = [frame[_VALUES_AT:-CRC_BYTES] for frame in batch.frames]
        length = np.fromiter(map(len, payloads), np.intp) // batch.sample_bytes
        heads = b"".join([frame[_ADDRESS_BYTES:_VALUES_AT] for frame in batch.frames])
        counters, ticks = np.frombuffer(heads, "<u4").reshape(-1, 2).T
        badge_time_s = self._ticks(stream // MAX_STREAMS, ticks) / TICKS_PER_S
        counts = np.frombuffer(b"".join(payloads), layout.encoding).reshape(-1, layout.channels)
        with np.errstate(all="ignore"):
            values = (counts * self._scale[stream].repeat(length)[:, None]).astype(np.float32)
        packets = Packets(stream, self._counters(stream, counters), length, badge_time_s, values)
        return [packets] if np.isfinite(values).all() else self._without_non_finite(packets)

    def _without_non_finite(self, packets: Packets) -> list[Report]:
        starts = packets.length.cumsum() - packets.length
        sound = np.logical_and.reduceat(np.isfinite(packets.values).all(axis=1), starts)
        links = [self._link_of_badge[stream // MAX_STREAMS] for stream in packets.stream[~sound].tolist()]
        reports: list[Report] = [Discarded(link, "value is not finite") for link in links]
        if sound.any():
            columns = (column[sound] for column in packets[:-1])
            reports.append(Packets._make([*columns, packets.values[sound.repeat(packets.length)]]))
        return reports
