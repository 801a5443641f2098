"""The core: arrivals in, scores and events out. It does no I/O and is handed the time."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from firmware_protocol.errors import InputError
from firmware_protocol.signals import Bools, Floats, Ints, Signal
from recordings.arrivals import Opened, Samples, Skip, Step, join

from .card import TurnRules
from .config import MAX_BADGES
from .events import Event
from .floor import Floor, Moment
from .front_ends.base import Hops
from .model import Model
from .skipping import Skipping
from .switch import Switch
from .tasks import Task
from .voice_sources import source_of
from .windows import Batch

if TYPE_CHECKING:
    from .utterances.judging import Judged

OUTCOME_PATIENCE_S = 5.0  # how long past its time an outcome waits for voice activity


class Scores(NamedTuple):
    """One model's scores, sorted by wearer and then time. `label` indexes the card's labels."""

    model: Model
    row: Ints
    time_s: Floats
    probability: Floats
    label: Ints
    fresh: Bools
    # For intentions: whether the hub believed that the wearer was speaking.
    muted: Bools


class Results(NamedTuple):
    scores: list[Scores]
    events: list[Event]
    # Only in a replay.
    utterances: Sequence["Judged"] = ()


class Activity(NamedTuple):
    """Whether wearers are speaking at each hop, by their best source. Sorted by wearer and then time."""

    row: Ints
    time_s: Floats
    speaking: Bools
    fresh: Bools


def group_numbers(groups: Mapping[str, str]) -> Ints:
    return np.unique(list(groups.values()), return_inverse=True)[1]


def by_channels(arrivals: Sequence[Samples]) -> dict[int, Samples]:
    batches = defaultdict(list)
    for samples in arrivals:
        batches[samples.values.shape[1]].append(samples)
    return {channels: join(alike) for channels, alike in batches.items()}


class Pipeline:
    def __init__(
        self,
        models: Sequence[Model],
        groups: Mapping[str, str],
        *,
        scores: bool = False,
        activity: bool = False,
    ) -> None:
        """`groups` gives each wearer's group. Their order gives them their rows."""
        self.wearers, self._groups, self._wants_scores = list(groups), dict(groups), scores
        self._row_of = {wearer: row for row, wearer in enumerate(groups)}
        self._group_of_row = group_numbers(groups)
        self._group_numbers = dict(zip(groups.values(), self._group_of_row.tolist(), strict=True))
        # Inside the pipeline, the streams below this are the wearers' inferred voice activity.
        self._first_stream = max(len(groups), MAX_BADGES)
        tasks = {model.card.task: Task(model, self._group_of_row) for model in models}
        if len(tasks) < len(models):
            names = ", ".join(model.card.name for model in models)
            raise InputError(f"{names}: two of these models have the same task. Give one for each task.")
        self._speaking, self._intention = tasks.get("speaking"), tasks.get("intention")
        # By task: a model whose windows are filling, and when it takes over.
        self._successors: dict[str, tuple[Task, float]] = {}
        self._streams: list[dict[int, Opened]] = [{} for _ in groups]
        self._floor = self._new_floor()
        self._voice_switch = Switch(len(groups), 0.5, 0.5)
        self._awaiting_outcome: list[tuple[Event, Moment | None]] = []
        self.numbers = count(1)
        self._activity: list[Activity] | None = [] if activity else None
        self._skipping: Skipping | None = None
        self.skipped_hops = self.unscored_samples = 0

    def skip(self, skips: Sequence[Skip]) -> None:
        """The overloaded ticks, in order, among those to come."""
        self._skipping = Skipping(skips) if skips else None

    def advance(self, step: Step) -> Results:
        results = Results([], [])
        waiting: list[Samples] = []
        if self._successors:
            self._hand_over(step.now_s, results)
        for arrival in step.arrivals:
            if isinstance(arrival, Samples):
                waiting.append(arrival)
            else:
                self._score(waiting, results)
                waiting = []
                self._open(arrival)
        self._score(waiting, results)
        self._resolve(step.now_s, results)
        results.events.sort(key=lambda event: event.time_s)
        return results

    def finish(self) -> Results:
        """No more will come, so the open intentions get their outcomes."""
        return self.advance(Step([], np.inf))

    def keep_activity(self, wanted: bool) -> None:
        self._activity = [] if wanted else None

    def take_activity(self) -> list[Activity]:
        """All since the last call, if the pipeline was asked to keep it."""
        if not self._activity:
            return []
        taken, self._activity = self._activity, []
        return taken

    def regroup(self, groups: Mapping[str, str], reset: Collection[str] = ()) -> None:
        """New wearers get rows at the end. Every stream of those who are `reset` is closed."""
        self._groups |= groups
        self.wearers = list(self._groups)
        self._row_of = {wearer: row for row, wearer in enumerate(self.wearers)}
        numbers = self._group_numbers
        self._group_of_row = np.array([numbers.setdefault(g, len(numbers)) for g in self._groups.values()])
        self._streams += [{} for _ in self.wearers[len(self._streams) :]]
        self._floor.feed.regroup(self._group_of_row)
        self._voice_switch.grow(len(self.wearers))
        for task in self._tasks():
            task.regroup(self._group_of_row)
        for row in map(self._row_of.__getitem__, reset):
            self._streams[row] = {}
            self._floor.feed.close(row)
            for task in self._tasks():
                task.windows.close(row)

    def swap(self, models: Sequence[Model], now_s: float) -> None:
        """A model that must fill windows of its own leaves the old one at work until then."""
        wanted, waiting, self._successors = {m.card.task: m for m in models}, self._successors, {}
        self._speaking = self._speaking if "speaking" in wanted else None
        self._intention = self._intention if "intention" in wanted else None
        for name, model in wanted.items():
            old = self._speaking if name == "speaking" else self._intention
            if name in waiting and waiting[name][0].model is model:
                self._successors[name] = waiting[name]
            elif old is None or old.model is not model:
                task = Task(model, self._group_of_row, self._open_streams(inferred=name == "intention"))
                at_once = old is None or task.takes_windows_of(old)
                self._successors[name] = task, now_s if at_once else now_s + task.fills_in_s

    def _hand_over(self, now_s: float, results: Results) -> None:
        due = [name for name, (_, due_s) in self._successors.items() if due_s <= now_s]
        for name in due:
            task, old = (
                self._successors.pop(name)[0],
                self._speaking if name == "speaking" else self._intention,
            )
            if old:
                task.switch.go_on_from(old.switch)
            self._speaking, self._intention = (
                (task, self._intention) if name == "speaking" else (self._speaking, task)
            )
        if "intention" in due and (floor := self._new_floor()).made_for != self._floor.made_for:
            self._resolve(np.inf, results)
            self._floor = floor
        for row in range(len(self.wearers)) if due else ():
            if (voice := self._inferred_voice(row)) and voice != self._streams[row].get(row):
                self._route(voice, row)

    def _tasks(self) -> list[Task]:
        at_work = filter(None, (self._speaking, self._intention))
        return [*at_work, *(task for task, _ in self._successors.values())]

    def _open_streams(self, *, inferred: bool) -> list[tuple[Opened, int]]:
        every = ((opened, row) for row, own in enumerate(self._streams) for opened in own.values())
        return [(opened, row) for opened, row in every if inferred or not opened.inferred]

    def _new_floor(self) -> Floor:
        card = self._intention and self._intention.model.card
        rules, horizon_s = (card.turns, card.horizon_s) if card else (TurnRules(), 0.0)
        floor = Floor(self._group_of_row, rules, horizon_s, with_history=bool(card))
        for opened, row in self._open_streams(inferred=True):
            floor.feed.open(opened, row)
        return floor

    def _open(self, opened: Opened) -> None:
        row, speaking = self._row_of[opened.wearer], self._speaking
        if speaking and opened.inferred:  # the model's own decisions take the place of recorded ones
            return
        self._route(opened._replace(stream=opened.stream + self._first_stream), row)
        reads_it = speaking and any(spec.kind == opened.signal.kind for spec in speaking.model.card.inputs)
        if reads_it and (voice := self._inferred_voice(row)):
            self._route(voice, row)

    def _route(self, opened: Opened, row: int) -> None:
        self._streams[row][opened.stream] = opened
        self._floor.feed.open(opened, row)
        for task in self._tasks():
            if not (opened.inferred and task.model.card.task == "speaking"):
                task.windows.open(opened, row)

    def _inferred_voice(self, row: int) -> Opened | None:
        speaking = self._speaking
        if not (speaking and self._intention and speaking.windows.reads(row)):
            return None
        kinds = {spec.kind for spec in speaking.model.card.inputs}
        read = [one for one in self._streams[row].values() if one.signal.kind in kinds and not one.inferred]
        voice = Signal("voice", ("voice",), "", 1 / speaking.model.card.hop_s)
        return Opened(row, self.wearers[row], voice, any(one.simulated for one in read), inferred=True)

    def _score(self, arrivals: list[Samples], results: Results) -> None:
        if self._skipping:
            awake = list(map(self._skipping.awake, arrivals))
            self.unscored_samples += sum(len(s.index) for s in arrivals) - sum(len(s.index) for s in awake)
            arrivals = [samples for samples in awake if len(samples.index)]
        if not arrivals:
            return
        samples = {
            channels: batch._replace(stream=batch.stream + self._first_stream)
            for channels, batch in by_channels(arrivals).items()
        }
        if self._speaking and (inferred := self._infer_speaking(self._speaking, samples, results)):
            samples[1] = join([samples[1], inferred]) if 1 in samples else inferred
        for successor, _ in self._successors.values():
            successor.windows.push(samples)
        if 1 in samples:
            self._follow_voices(samples[1], results)
        if self._intention:
            self._infer_intentions(self._intention, samples, results)
            self._resolve(-np.inf, results)

    def _infer_speaking(self, task: Task, samples: dict[int, Samples], results: Results) -> Samples | None:
        batch = task.windows.push(samples)
        if batch is None:
            return None
        hops, scored = batch.hops, self._scored(batch)
        if scored is None:
            probability = task.model.predict(batch.tensors)
        else:  # NaN flips no switch, so over a skipped hop the last decision stands
            probability = np.full(len(hops.row), np.nan)
            probability[scored] = task.model.predict(batch.take(scored).tensors)
        speaking, flips = task.switch.push(hops.row, probability, batch.fresh)
        for hop in flips:
            voice = self._floor.feed.sources.get(int(hops.row[hop]))
            if voice is None or voice.inferred:
                results.events.append(self._speaking_event(hops, hop, speaking, probability, task.model.name))
        if self._activity is not None:
            sensed = [row for row, voice in self._floor.feed.sources.items() if not voice.inferred]
            own = ~np.isin(hops.row, sensed)
            self._activity.append(Activity(hops.row[own], hops.time_s[own], speaking[own], batch.fresh[own]))
        if self._wants_scores:
            label, muted = np.zeros(len(speaking), int), np.zeros(len(speaking), bool)
            columns: list[Any] = [hops.row, hops.time_s, probability, label, batch.fresh, muted]
            results.scores.append(Scores(task.model, *(c if scored is None else c[scored] for c in columns)))
        if not self._intention:
            return None
        return Samples(
            hops.row, hops.index, hops.time_s, hops.arrival_s, speaking[:, None].astype(np.float32)
        )

    def _scored(self, batch: Batch) -> Ints | None:
        """The hops to score, unless that is all of them."""
        if self._skipping is None or (scored := self._skipping.scored(batch.hops, batch.fresh)).all():
            return None
        self.skipped_hops += int((~scored).sum())
        return scored.nonzero()[0]

    def _follow_voices(self, samples: Samples, results: Results) -> None:
        framed = self._floor.feed.push(samples)
        if framed is None:
            return
        hops, activity = framed.hops, self._floor.feed.frames.items[framed.position, 0].astype(float)
        speaking, flips = self._voice_switch.push(hops.row, activity, framed.fresh)
        if self._activity is not None:
            own = ~(hops.inferred & bool(self._speaking))
            self._activity.append(Activity(hops.row[own], hops.time_s[own], speaking[own], framed.fresh[own]))
        sources = self._floor.feed.sources
        results.events.extend(
            self._speaking_event(hops, hop, speaking, activity, source_of(sources[hops.row[hop]]))
            for hop in flips
            if not (hops.inferred[hop] and self._speaking)
        )

    def _infer_intentions(self, task: Task, samples: dict[int, Samples], results: Results) -> None:
        batch = task.windows.push(samples)
        if batch is None:
            return
        if (scored := self._scored(batch)) is not None:
            batch = batch.take(scored)
        card, hops, probability = task.model.card, batch.hops, task.model.predict(batch.tensors)
        position, age_s = self._floor.look_up(hops)
        muted = self._floor.is_speaking(position, age_s)
        urge = np.where(hops.inferred, probability / card.thresholds.inferred_scale, probability)
        fired = fire(task.switch, hops.row, urge, batch.fresh, muted)
        if self._wants_scores:
            label = self._floor.held_a_turn(position, age_s).astype(int)
            results.scores.append(
                Scores(task.model, hops.row, hops.time_s, probability, label, batch.fresh, muted)
            )
        if not fired:
            return
        continues = self._floor.held_a_turn(position[fired], age_s[fired]).tolist()
        for hop, held in zip(fired, continues, strict=True):
            event = self._event(hops, hop, "intention", card.labels[held], probability[hop], task.model.name)
            used = (spec for spec, present in zip(card.inputs, batch.present[hop], strict=True) if present)
            event.horizon_s, event.evidence = card.horizon_s, tuple(dict.fromkeys(s.evidence for s in used))
            results.events.append(event)
            moment = self._floor.moment(int(hops.row[hop]), int(position[hop]), float(age_s[hop]))
            self._awaiting_outcome.append((event, moment))

    def _resolve(self, now_s: float, results: Results) -> None:
        still_open = []
        for intention, moment in self._awaiting_outcome:
            due_s = intention.time_s + self._floor.settles_after_s
            if moment:
                label = self._floor.outcome(moment, final=now_s > due_s + OUTCOME_PATIENCE_S)
            else:
                label = "unknown" if now_s >= due_s else None
            if label is None:
                still_open.append((intention, moment))
                continue
            changes = {"number": next(self.numbers), "task": "outcome", "label": label, "time_s": due_s}
            cleared = {"probability": 1.0, "horizon_s": None, "evidence": None}
            outcome = msgspec.structs.replace(intention, intention=intention.number, **changes, **cleared)
            results.events.append(outcome)
        self._awaiting_outcome = still_open

    def _speaking_event(
        self, hops: Hops, hop: int, speaking: Bools, probability: Floats, model: str
    ) -> Event:
        if speaking[hop]:
            return self._event(hops, hop, "speaking", "speaking", probability[hop], model)
        return self._event(hops, hop, "speaking", "not_speaking", 1 - probability[hop], model)

    def _event(self, hops: Hops, hop: int, task: str, label: str, probability: float, model: str) -> Event:
        row = hops.row[hop]
        wearer, simulated = self.wearers[row], any(one.simulated for one in self._streams[row].values())
        return Event(
            next(self.numbers),
            wearer,
            self._groups[wearer],
            task,
            label,
            round(float(probability), 4),
            float(hops.time_s[hop]),
            model,
            simulated,
        )


def fire(switch: Switch, row: Ints, probability: Floats, fresh: Bools, muted: Bools) -> list[int]:
    """The hops at which intentions fire. None does while its wearer is believed to be speaking."""
    on, flips = switch.push(row, np.where(muted, -1, probability), fresh)
    return [hop for hop in flips if on[hop]]
