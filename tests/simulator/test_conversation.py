import math
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from simulator.conversation import generate


def values(recording, kind):
    """(wearers, samples, channels)"""
    return np.stack([stream.read().values for stream in recording.streams if stream.signal.kind == kind])


@pytest.mark.parametrize(("badges", "sizes"), [(1, [1]), (5, [5]), (6, [3, 3]), (13, [5, 4, 4])])
def test_wearers_sit_in_groups_of_about_four(badges, sizes):
    recording = generate(badges, 1, 0)
    assert recording.wearers[0] == "p01"
    assert list(Counter(recording.groups.values()).values()) == sizes
    assert all(stream.simulated for stream in recording.streams)


def test_a_seed_gives_one_conversation_however_long_it_is_played():
    short, endless, other = generate(2, 700, -5), generate(2, math.inf, -5), generate(2, 700, 5)
    for ours, longer, theirs in zip(short.streams, endless.streams, other.streams, strict=True):
        index, _, samples = ours.read()
        np.testing.assert_array_equal(index, np.arange(700 * ours.signal.rate_hz))
        continued = np.concatenate([block.values for block in islice(longer.blocks(), 14)])
        np.testing.assert_array_equal(continued[: len(index)], samples)
        assert not np.array_equal(theirs.read().values, samples)


@pytest.mark.parametrize("kind", ["accel", "breathing"])
def test_without_cues_a_silent_body_is_the_same_whatever_is_said(kind):
    # The same first three people, in a group of three and then of five.
    one, another = generate(3, 700, 1, cue_strength=0), generate(5, 700, 1, cue_strength=0)
    voices = [values(recording, "voice")[:3, ::4, 0] for recording in (one, another)]
    differs = (values(one, kind) != values(another, kind)[:3]).any(axis=2)
    assert not differs[voices[0] + voices[1] == 0].any()
    assert differs[voices[0] != voices[1]].mean() > 0.9


def test_cues_come_before_failed_attempts_and_most_turns_and_change_no_speech():
    cued, plain = generate(8, 600, 4), generate(8, 600, 4, cue_strength=0)
    voice = values(cued, "voice")[:, ::4, 0]
    np.testing.assert_array_equal(voice, values(plain, "voice")[:, ::4, 0])
    inhale = (values(cued, "breathing") - values(plain, "breathing"))[..., 0]
    assert cued.labels
    for label in cued.labels:
        assert inhale[cued.wearers.index(label.wearer), int(label.end_s * 25)] > 0
    windows = np.lib.stride_tricks.sliding_window_view(voice, 80, axis=1)
    wearer, start = np.nonzero((windows == np.repeat([0, 1], 40)).all(axis=2))
    assert 0.6 < np.mean(inhale[wearer, start + 39] > 0) < 0.95


def test_a_badge_feels_gravity_at_its_own_tilt_and_shakes_with_speech():
    recording = generate(8, 300, 0)
    accel, speaking = values(recording, "accel"), values(recording, "voice")[:, 4::4, 0] > 0
    np.testing.assert_allclose(np.linalg.norm(accel, axis=2).mean(axis=1), 1, atol=0.01)
    assert accel[..., 2].mean(axis=1).std() > 0.05
    jitter = np.abs(np.diff(accel, axis=1)).mean(axis=2)
    assert jitter[speaking].mean() > 2 * jitter[~speaking].mean()
