"""How often a neighbour's voice is credited to a wearer, on real speech mixed into simulated rooms.

Run from the checkout: python -m benchmarks.crosstalk [DATA]
"""

import sys
import time
from pathlib import Path

import numpy as np

from tests.edge.utterances.talk import room, shares

ROOMS = {
    "2 wearers, equal gains, leak -15 dB": ([0, 0], -15, 0.1),
    "2 wearers, gains 20 dB apart, leak -15 dB": ([10, -10], -15, 0.1),
    "4 wearers, gains 12 dB apart, leak -15 dB": ([6, 0, -6, 0], -15, 0.1),
    "    the same, and half of the leak is echo": ([6, 0, -6, 0], -15, 0.5),
    "4 wearers, gains 12 dB apart, leak -25 dB": ([6, 0, -6, 0], -25, 0.1),
    "4 wearers, gains 12 dB apart, leak -10 dB": ([6, 0, -6, 0], -10, 0.1),
}
SEEDS = range(100, 104)


def main() -> None:
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    print("Time credited: talking alone, in overlap, and while only others talk. Then CPU a microphone.")
    for name, (gains_db, leak_db, echo) in ROOMS.items():
        for compared in (True, False):
            rooms = [
                room(data, gains_db, leak_db=leak_db, echo_share=echo, sentences=40, seed=seed)
                for seed in SEEDS
            ]
            for one in () if compared else rooms:
                one.recording.groups = {wearer: wearer for wearer in one.recording.wearers}
            began_s = time.process_time()
            alone, overlap, others = np.nanmean([shares(one) for one in rooms], axis=0)
            core = (time.process_time() - began_s) / sum(one.turns[-1][2] * len(gains_db) for one in rooms)
            title = name if compared else "    with each microphone taken alone"
            print(f"{title:44}{alone:7.1%}{overlap:7.1%}{others:7.1%}{core:8.2%}", flush=True)


if __name__ == "__main__":
    main()
