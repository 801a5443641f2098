import math

import numpy as np
import pytest

from edge.utterances.front_ends.biosignals import band, beats_a_minute
from edge.utterances.marked import utterances_of
from simulator.conversation import ON_REQUEST, generate


def test_audio_and_biosignals_come_only_on_request_and_change_no_other_stream():
    plain, full = generate(2, 30, 4), generate(2, 30, 4, also=ON_REQUEST)
    assert {stream.signal.kind for stream in plain.streams} == {"voice", "accel", "breathing"}
    for stream in plain.streams:
        assert np.array_equal(
            stream.read().values, full.stream(stream.signal.kind, stream.wearer).read().values
        )


@pytest.mark.parametrize("kind", ON_REQUEST)
def test_a_short_conversation_is_the_start_of_an_endless_one(kind):
    short = generate(1, 12, 4, also=ON_REQUEST).stream(kind).read().values
    blocks = generate(1, math.inf, 4, also=[kind]).stream(kind).blocks()
    endless = np.concatenate([next(blocks).values for _ in range(13)])
    assert short == pytest.approx(endless[: len(short)], abs=1e-4)


def test_the_styles_show_in_every_signal():
    talk = generate(1, 240, 1, also=ON_REQUEST, task="addressee")
    measured = {}
    for part, (*_, clips, _) in utterances_of(talk, ON_REQUEST):
        if part.end_s - part.start_s > 3:
            audio, pulse, skin, eeg = (clips[kind].values[:, 0] for kind in ("audio", "bvp", "eda", "eeg"))
            measures = audio.std(), beats_a_minute(pulse, 64).mean(), skin[-1], band(eeg, 256, 30, 100).std()
            measured.setdefault(part.label, []).append(measures)
    assert len(measured) == 3
    assert (np.mean(measured["on_talk"], axis=0) > np.mean(measured["off_talk_self"], axis=0)).all()


def test_there_is_sound_only_while_the_wearer_speaks():
    talk = generate(2, 60, 3, also=["audio"])
    for wearer in talk.wearers:
        voice = talk.stream("voice", wearer).read().values[:, 0] > 0
        level = talk.stream("audio", wearer).read().values.reshape(len(voice), -1).std(axis=1)
        assert np.quantile(level[~voice], 0.99) < 0.002 < np.median(level[voice])
