"""The live hub: once a tick it reads the links, advances the pipeline and publishes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_protocol.driver import Chunk
from firmware_protocol.errors import InputError
from firmware_protocol.frames import MAX_STREAMS
from recordings.arrivals import Opened, Stamped

from .config import MQTT_PORT, HubConfig, load_config
from .core import Core, Progress
from .events import EventWriter
from .fit import FitCheck
from .ingest import Ingest, Tick, first_detected_stream
from .links.transport import Links
from .loading import load_model
from .mqtt.publisher import Publisher, hub_status
from .pipeline import Results
from .status import WearerStatus
from .utterances.live import Judges

if TYPE_CHECKING:
    from .recorder import Recorder

log = logging.getLogger(__name__)

# Ticks run a little long, or they would keep step with the badges' bursts and always find them equally late.
TICK_STRETCH = 1.017
# A port may come late, but if not one has opened by then, the configuration is surely wrong.
GIVE_UP_AFTER_S = 10.0
_FIT_CHECK_EVERY_S = 1.0


class Hub:
    def __init__(self, config: HubConfig, folder: Path = Path(), *, speed: float = 1.0) -> None:
        """Paths are relative to `folder`. `speed` runs the hub's clock fast, to match a simulator's."""
        self._config, self._speed = config, speed
        self._started_s, self._folder = time.monotonic(), folder
        self.recorder: Recorder | None = None
        self.models = [load_model(model.path, folder) for model in config.model]
        self.ingest = Ingest(config.badge)
        self._core = Core(self.models, config.groups, first_detected_stream(config), live=True)
        self.judges = Judges(self._core.utterance_models)
        self._fit = FitCheck([model.card for model in self.models], live=True)
        self._described: set[int] = set()
        self._note_streams(self.ingest.declared)
        self._verify_fit(strict=True)
        self._status = WearerStatus(config.badge, self.ingest)
        self._writer = EventWriter(config.name)
        self._fit_check_due_s = float("inf")

    @classmethod
    def from_file(cls, path: Path) -> "Hub":
        config = load_config(path)
        try:
            return cls(config, path.parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def now_s(self) -> float:
        """Seconds since the hub started. Steps in the wall clock do not touch it."""
        return (time.monotonic() - self._started_s) * self._speed

    def run(self, stop: threading.Event, on_ready: Callable[[str], None] | None = None) -> None:
        """Until `stop` is set. `on_ready` is given the broker's URL."""
        with ExitStack() as stack:
            self.judges.start(stack)
            if self._config.record:
                self._start_recorder(stack, self._folder / Path(self._config.record.dir).expanduser())
            url = self._config.mqtt.url if self._config.mqtt else self._start_broker(stack)
            self._hub_status = hub_status(self.models)
            self._publisher = Publisher(url, self._config.name, self._hub_status, self.now_s)
            stack.callback(self._publisher.close)
            self._links = Links(self.ingest.links, self.now_s)
            stack.callback(self._close_links)
            stack.callback(self._sign_off)
            if on_ready:
                on_ready(url)
            self._loop(stop)

    def _start_recorder(self, stack: ExitStack, folder: Path) -> None:
        from .recorder import Recorder

        recorder = Recorder(folder, self._config, self.models, time.time() - self.now_s() / self._speed)
        recorder.start(self._speed)
        stack.callback(lambda: recorder.close(self.now_s()))
        self.recorder = recorder

    @staticmethod
    def _start_broker(stack: ExitStack) -> str:
        from .mqtt.embedded import embedded_broker

        url = stack.enter_context(embedded_broker(MQTT_PORT))
        log.info("The embedded broker is at %s.", url)
        return url

    def _loop(self, stop: threading.Event) -> None:
        tick_s, due_s = self._config.tick_s * TICK_STRETCH, self.now_s()
        give_up_s = time.monotonic() + GIVE_UP_AFTER_S
        while not stop.is_set():
            due_s = max(due_s + tick_s, self.now_s())
            chunks = self._listen(due_s) if self._greet_and_probe() else self._sleep_then_read(due_s)
            self._act_on(self.ingest.take(chunks, self.now_s()))
            if not self._links.worth_waiting_for and time.monotonic() > give_up_s:
                raise InputError(f"Stopping, since no port opened in {GIVE_UP_AFTER_S:g} s.")

    def _greet_and_probe(self) -> bool:
        """Says whether answers to time probes are on their way."""
        for link in self._links.reopen():
            for send in self.ingest.opened(link, self.now_s()):
                self._links.write(*send)
        probed = False
        for link in self.ingest.due_for_probes(self.now_s()):
            if probe := self.ingest.probe(link, self.now_s()):
                self._links.write(link, probe)
                probed = True
        return probed

    def _sleep_then_read(self, until_s: float) -> list[Chunk]:
        time.sleep(max(until_s - self.now_s(), 0) / self._speed)
        return self._links.read()

    def _listen(self, until_s: float) -> list[Chunk]:
        """Waking for each arrival costs CPU, but a probe's answer is worth only as much as its stamp."""
        chunks = self._links.read()
        while (left_s := until_s - self.now_s()) > 0:
            chunks += self._links.read(left_s / self._speed)
        return chunks

    def _act_on(self, tick: Tick) -> None:
        for send in tick.sends:
            self._links.write(*send)
        if openings := [entry for entry in tick.entries if isinstance(entry, Opened)]:
            self._note_streams(openings)
            self._fit_check_due_s = min(self._fit_check_due_s, tick.now_s + _FIT_CHECK_EVERY_S)
        if tick.now_s >= self._fit_check_due_s:
            self._fit_check_due_s = float("inf")
            self._verify_fit(strict=False)
        arrivals = [entry for entry in tick.entries if isinstance(entry, Opened | Stamped)]
        self._conclude(tick, self._core.advance(arrivals, tick.now_s))
        self._publisher.service()

    def _conclude(self, tick: Tick, progress: Progress, *, last: bool = False) -> None:
        results, cuts, detected = progress
        results.events.extend(self._core.events_of(self.judges.exchange(cuts, last=last)))
        self._publish(results, tick.now_s)
        status = self.judges.status
        if self.recorder:
            entries = [*detected.openings, *tick.entries, *detected.samples]
            self.recorder.take(tick._replace(entries=entries), results.events)
            status["recording"] = self.recorder.status
        if status:
            self._publisher.set_hub_status(self._hub_status | status)

    def _note_streams(self, openings: list[Opened]) -> None:
        self._fit.add(openings)
        self._described.update(opened.stream // MAX_STREAMS for opened in openings)

    def _verify_fit(self, *, strict: bool) -> None:
        self._fit.verify(complete=len(self._described) == len(self._config.badge), strict=strict)

    def _publish(self, results: Results, now_s: float) -> None:
        unix_s = time.time()
        for event in results.events:
            sensed_unix_s = unix_s - max(self.now_s() - event.time_s, 0) / self._speed
            document = self._writer.document(event, sensed_unix_s, unix_s)
            self._publisher.send(document, event.time_s + event.lifetime_s * self._speed)
        for wearer, status in self._status.changes(results.events, now_s):
            self._publisher.set_wearer_status(wearer, status)

    def _close_links(self) -> None:
        for send in self.ingest.closing():
            self._links.write(*send)
        self._links.close()

    def _sign_off(self) -> None:
        self._conclude(Tick([], [], self.now_s()), self._core.finish(), last=True)
        for wearer, status in self._status.farewells():
            self._publisher.set_wearer_status(wearer, status)
