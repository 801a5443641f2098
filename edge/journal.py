"""A hub's ticks as the batches of a recording. No I/O."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count, groupby
from typing import NamedTuple

import msgspec
import numpy as np

from firmware_protocol.driver import Battery, ProbeAnswered
from firmware_protocol.frames import MAX_STREAMS
from firmware_protocol.signals import Signal
from recordings.arrivals import Opened, Stamped
from recordings.segments.batch import VERSION, Batch, Notes, Opening, Setup, joined, only

from .card import Card
from .config import MAX_BADGES, HubConfig, broker_address
from .events import Event
from .fit import may_use, stream_misfit
from .ingest import Tick
from .loading import AnyModel
from .model import Model
from .roster import FIRST_DETECTED_STREAM, FIRST_INFERRED_STREAM, Roster
from .voice_sources import MICROPHONE, VOICE_CHANNEL


class Entry(NamedTuple):
    """`dropped_ticks` came just before this one, and found the queue full."""

    tick: Tick
    events: Sequence[Event]
    dropped_ticks: int = 0
    # The hub was reloaded just before it.
    reloaded: tuple[Roster, Sequence[AnyModel]] | None = None


def setup_of(config: HubConfig, started_unix_s: float) -> Setup:
    """With no badges or models yet."""
    # Named one by one, since the broker's table is where a secret would be.
    settings = {"tick_s": config.tick_s, "broker": config.mqtt and broker_address(config.mqtt.url)}
    run = f"{datetime.fromtimestamp(started_unix_s, UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
    return Setup(VERSION, run, started_unix_s, config.name, [], [], settings)


class Journal:
    def __init__(self, config: HubConfig, models: Sequence[AnyModel], started_unix_s: float) -> None:
        self.setup, self._roster = setup_of(config, started_unix_s), Roster()
        self._stored = np.zeros(FIRST_DETECTED_STREAM + MAX_BADGES, bool)
        self._inferred: _InferredVoice | None = None
        self._open: dict[int, Opening] = {}
        self._sequence, self._numbers = count(), count()
        self.follow(self._roster.after(config.badge), models)

    def follow(self, roster: Roster, models: Sequence[AnyModel]) -> None:
        reset, in_use = self._roster.lost_a_badge(roster), dict(roster.in_use())
        badges = [
            {key: value for key, value in msgspec.to_builtins(badge).items() if value is not None}
            | {"number": number, "group": roster.groups[badge.wearer]}
            | ({} if number in in_use else {"retired": True})
            for number, badge in enumerate(roster.badges)
        ]
        named = [{"name": one.name, "task": one.card.task, "sha256": one.card.sha256} for one in models]
        self.setup = msgspec.structs.replace(self.setup, badges=badges, models=named)
        self._roster, self._badges = roster, roster.badges
        self._open = {stream: one for stream, one in self._open.items() if one.wearer not in reset}
        cards = (model.card for model in models if isinstance(model, Model))
        if speaking := next((card for card in cards if card.task == "speaking"), None):
            self._inferred = self._inferred or _InferredVoice(speaking, FIRST_INFERRED_STREAM)
            self._inferred.follow(speaking, reset, [one.opened() for one in self._open.values()])
        else:
            self._inferred = None

    def batch(self, entries: Sequence[Entry]) -> Batch:
        reports = [report for entry in entries for report in entry.tick.entries]
        events = [event for entry in entries for event in entry.events]
        notes = Notes(
            next(self._sequence),
            entries[0].tick.now_s,
            entries[-1].tick.now_s,
            sum(entry.dropped_ticks for entry in entries),
            msgspec.to_builtins(events),
            [
                msgspec.to_builtins(one._asdict(), enc_hook=_plain)
                for one in reports
                if isinstance(one, ProbeAnswered)
            ],
            [
                msgspec.to_builtins(one._asdict(), enc_hook=_plain)
                for one in reports
                if isinstance(one, Battery)
            ],
            tuple(entry.tick.skip for entry in entries if entry.tick.skip),
        )
        arrivals = self._permitted([one for one in reports if isinstance(one, Opened | Stamped)])
        if self._inferred:
            arrivals = self._inferred.beside(list(arrivals), events)
        batch = Batch(self.setup, list(self._open.values()), notes, [])
        for arrival in arrivals:
            if isinstance(arrival, Opened):
                self._open[arrival.stream] = Opening(next(self._numbers), *arrival)
            batch.arrivals.append(self._open[arrival.stream] if isinstance(arrival, Opened) else arrival)
        return batch

    def _permitted(self, arrivals: list[Opened | Stamped]) -> Iterator[Opened | Stamped]:
        """Without the audio that nobody asked for, and with packets joined as far as their order allows."""
        for _, passage in groupby(arrivals, type):
            by_channels = defaultdict(list)
            for arrival in passage:
                if isinstance(arrival, Stamped):
                    by_channels[arrival.packets.values.shape[1]].append(arrival)
                    continue
                self._stored[arrival.stream] = (
                    arrival.signal.kind != "audio" or self._badges[arrival.stream // MAX_STREAMS].record_audio
                )
                if self._stored[arrival.stream]:
                    yield arrival
            for stamped in map(joined, by_channels.values()):
                if (kept := self._stored[stamped.packets.stream]).any():
                    yield stamped if kept.all() else only(stamped, kept)


def _plain(number: np.generic) -> object:
    return number.item()


class _InferredVoice:
    """The speaking model's decisions as a voice stream, sample for sample beside the stream that it read."""

    def __init__(self, card: Card, streams: int) -> None:
        self._card, self._first_stream = card, streams
        self._read: dict[str, Opened] = {}
        self._unannounced: set[int] = set()
        self._latest: dict[str, Event] = {}

    def follow(self, card: Card, reset: Collection[str], streams: Sequence[Opened]) -> None:
        self._card = card
        for wearer in reset:
            self._read.pop(wearer, None)
            self._latest.pop(wearer, None)
        for opened in streams:
            if opened.wearer not in self._read and opened.stream < self._first_stream:
                self._open(opened)

    def beside(self, arrivals: list[Opened | Stamped], events: Sequence[Event]) -> Iterator[Opened | Stamped]:
        decisions = [*self._latest.values()]
        decisions += (
            event
            for event in events
            if event.task == "speaking" and event.model not in (VOICE_CHANNEL, MICROPHONE)
        )
        self._latest |= {event.wearer: event for event in decisions}
        for _, together in groupby(arrivals, type):
            passage = list(together)
            followers: list[Opened | Stamped] = []
            for arrival in passage:
                if isinstance(arrival, Opened):
                    self._open(arrival)
                else:
                    followers += self._follow(arrival, decisions)
            # A replay scores all that precedes an opening first, so none may part packets that came together.
            yield from (one for one in followers if isinstance(one, Opened))
            yield from passage
            yield from (one for one in followers if isinstance(one, Stamped))

    def _open(self, opened: Opened) -> None:
        if opened.stream == self._read.get(opened.wearer, opened).stream:
            self._read.pop(opened.wearer, None)
            fits = any(not stream_misfit(spec, opened.signal) for spec in self._card.inputs)
            if fits and may_use(self._card, opened):
                self._read[opened.wearer] = opened
                self._unannounced.add(opened.stream)

    def _follow(self, stamped: Stamped, decisions: list[Event]) -> Iterator[Opened | Stamped]:
        # Complex numbers sort by stream and then time. The first entry stands before them all.
        known = [(self._read[one.wearer].stream, one) for one in decisions if one.wearer in self._read]
        keys = np.array([-1, *(complex(stream, one.time_s) for stream, one in known)])
        order = keys.argsort(kind="stable")
        keys, speaking = keys[order], np.array([0, *(one.label == "speaking" for _, one in known)])[order]
        stream = stamped.packets.stream
        decided = keys.real[keys.searchsorted(stream + 1j * stamped.start_s, "right") - 1] == stream
        if not decided.any():
            return
        stamped = only(stamped, decided)
        if due := self._unannounced.intersection(stream[decided].tolist()):
            self._unannounced -= due
            for read in (one for one in self._read.values() if one.stream in due):
                voice = Signal("voice", ("voice",), "", read.signal.rate_hz)
                yield Opened(read.stream + self._first_stream, read.wearer, voice, read.simulated, True)
        samples = stamped.samples()
        values = speaking[keys.searchsorted(samples.stream + 1j * samples.time_s, "right") - 1, None]
        packets = stamped.packets._replace(
            stream=stream[decided] + self._first_stream, values=values.astype(np.float32)
        )
        yield stamped._replace(packets=packets)
