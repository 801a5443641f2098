"""The hub's processor time against a per-badge loop's, with the same model and the same virtual badges.

    python -m benchmarks.hub [--model speaking.tflite] [--seconds S]

Each runs as a process of its own, in turn and in several rounds, and is measured once all its
windows are full. The hub publishes to Mosquitto, whose own time is not counted.
The signals are generated.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from edge.mqtt.subscriber import subscription
from simulator.badges import VirtualBadges

from .mosquitto import mosquitto

WARM_UP_S = 7.0
HUB = [sys.executable, "-m", "turncue", "run"]
LOOP = [sys.executable, "-m", "benchmarks.per_badge_loop"]
CASES = {
    "per-badge loop, lines": (LOOP, {"driver": "lines"}),
    "hub, lines, a port each": (HUB, {"driver": "lines"}),
    "hub, native, a port each": (HUB, {}),
    "hub, native, 50 to a port": (HUB, {"per_port": 50}),
}


def cpu_s(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


@contextmanager
def serving(command, badges, model, url, tick_s=None, **options):
    """The process, while generated badges play to it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        VirtualBadges.generated(badges, kinds=["accel"], **options) as fleet,
    ):
        config, stop = Path(folder, "hub.toml"), threading.Event()
        fleet.write_config(config, [model], url)
        if tick_s:
            config.write_text(f"tick_s = {tick_s}\n{config.read_text()}")
        player = threading.Thread(target=fleet.run, args=[stop])
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen([*command, config], env=environment, stderr=subprocess.DEVNULL) as process:
            player.start()
            try:
                yield process
            finally:
                process.terminate()
                process.wait()
                stop.set()
                player.join()


def cost_us(command, badges, model, url, seconds, **options):
    """Microseconds of processor time for each badge-second."""
    with subscription(url) as messages, serving(command, badges, model, url, **options) as process:
        time.sleep(WARM_UP_S)
        before_s, began_s = cpu_s(process.pid), time.monotonic()
        time.sleep(seconds)
        used_s, lasted_s = cpu_s(process.pid) - before_s, time.monotonic() - began_s
        assert process.poll() is None, f"{command} stopped"
        documents = [messages.get().document for _ in range(messages.qsize())]
    heard = {document["wearer"] for document in documents if "task" in document}
    assert command is not HUB or len(heard) == badges, f"only {len(heard)} wearers had events"
    return used_s / lasted_s / badges * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="speaking-demo")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tick", type=float, help="the hub's tick_s, if not the default")
    parser.add_argument("--badges", type=int, nargs="+", default=[200])
    arguments = parser.parse_args()
    print(f"{'badges':>6}  {'run by':28}  us a badge-second (range)  times less than the loop")
    with mosquitto() as url:
        for badges in arguments.badges:
            costs = {name: [] for name in CASES}
            for _ in range(arguments.rounds):
                for name, (command, options) in CASES.items():
                    options = options | {"tick_s": arguments.tick}
                    costs[name].append(
                        cost_us(command, badges, arguments.model, url, arguments.seconds, **options)
                    )
            loop_us = median(next(iter(costs.values())))
            for name, each in costs.items():
                spread = f"{median(each):.0f} ({min(each):.0f} to {max(each):.0f})"
                print(f"{badges:6}  {name:28}  {spread:25}  {loop_us / median(each):.1f}", flush=True)


if __name__ == "__main__":
    main()
