"""From the write that carries a window's last byte until a subscriber has the event that it caused.

A replay of the same signals says which sample ended each event's window. The subscriber is a process of
its own, so that it never waits for the simulator.
"""

import multiprocessing
import queue
import time
from bisect import bisect_right
from collections import defaultdict

import turncue
from edge.mqtt.subscriber import subscription
from simulator.badges import VirtualBadges
from simulator.conversation import generate

from .hub_runs import HUB, WARM_UP_S, serving


class _Watched(VirtualBadges):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        # By wearer: the first moment that a burst did not hold, and when the burst began to be written.
        self.bursts = defaultdict(list)

    def _burst(self, number, now_s):
        began_s = time.monotonic()
        super()._burst(number, now_s)
        self.bursts[self.wearers[number]].append((self._players[number].firmware.next_s, began_s))


def _listen(url, pipe):
    heard = defaultdict(list)
    with subscription(url) as messages:
        pipe.send("subscribed")
        while not pipe.poll():
            try:
                document = messages.get(timeout=0.5).document
            except queue.Empty:
                continue
            if "task" in document:
                heard[document["wearer"]].append((document["label"], time.monotonic()))
    pipe.send(heard)


def delays_ms(badges, model, url, seconds, tick_s=None, **options):
    talk = generate(badges, WARM_UP_S + seconds, seed=0)
    talk.streams = [stream for stream in talk.streams if stream.signal.kind == "accel"]
    pipe, far_end = multiprocessing.Pipe()
    listener = multiprocessing.get_context("spawn").Process(target=_listen, args=(url, far_end), daemon=True)
    listener.start()
    pipe.recv()
    with _Watched([talk], int16=True, **options) as fleet, serving(HUB, fleet, [model], url, tick_s):
        assert fleet.finished.wait(WARM_UP_S + seconds + 30), "the badges did not finish"
        time.sleep(1)
    pipe.send("stop")
    heard, delays = pipe.recv(), []
    for event in turncue.replay(talk, model).events:
        label, heard_s = heard[event.wearer].pop(0)
        assert label == event.label, "the hub and the replay disagree"
        bursts = fleet.bursts[event.wearer]
        _, written_s = bursts[bisect_right(bursts, event.time_s + 1e-6, key=lambda burst: burst[0])]
        if event.time_s > WARM_UP_S:
            delays.append(1000 * (heard_s - written_s))
    return delays
