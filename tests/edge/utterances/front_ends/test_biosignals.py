import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge.utterances.clip import Clip
from edge.utterances.front_ends.biosignals import STATISTICS, beats_a_minute, gamma, heart_rate, statistics
from edge.utterances.front_ends.dynamics import dynamics
from firmware_protocol.signals import Signal
from recordings.inputs import open_input
from recordings.recording import Hints


def clip(values, rate_hz, kind="bvp"):
    values = np.asarray(values, np.float32).reshape(len(values), -1)
    return Clip(Signal(kind, ("channel",) * values.shape[1], "", rate_hz), values)


def test_the_33_features_equal_values_worked_out_on_paper():
    # At 2 Hz, the derivatives of 1 3 2 2 6 4 are 4 -2 0 8 -4, and -12 4 16 -24.
    signal, first, second = statistics(clip([1, 3, 2, 2, 6, 4], 2), {}).reshape(3, 11)
    entropy = 4 / 6 * np.log2(6) + 2 / 6 * np.log2(3)
    assert signal == pytest.approx([entropy, 3, (16 / 5) ** 0.5, 2.5, 2, 6, 1, 2 / 6, 0, 70, 70 / 6])
    assert first == pytest.approx([np.log2(5), 1.2, (92.8 / 4) ** 0.5, 0, -4, 8, -4, 1 / 5, 1 / 5, 100, 20])
    assert second == pytest.approx([2, -4, (928 / 3) ** 0.5, -4, -24, 16, -24, 1 / 4, 0, 992, 248])


def test_a_flat_signal_has_a_level_and_nothing_else():
    features = statistics(clip([5] * 4, 4), {})
    assert features.tolist() == [0, 5, 0, 5, 5, 5, 5, 0, 0, 100, 25] + [0] * 22
    assert not heart_rate(clip([5] * 200, 64), {}).any()


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 200), st.integers(1, 2)), elements=st.floats(-1e6, 1e6, width=32)
    ),
    st.sampled_from([0.5, 4, 64, 1024]),
)
def test_features_are_finite_on_flat_short_and_clipped_signals(values, rate_hz):
    for signal in (values, values.clip(-1, 1)):
        for front_end in (statistics, heart_rate, gamma):
            features = front_end(clip(signal, rate_hz), {})
            assert features.shape == (33,)
            assert np.isfinite(features).all()
        features = dynamics(clip(signal, rate_hz), {})
        assert features.shape == dynamics(clip(np.zeros(999), rate_hz), {}).shape
        assert np.isfinite(features).all()


def test_gamma_keeps_50_hz_and_drops_alpha_and_the_offset():
    time_s = np.arange(2048) / 1024
    eeg = 900 + 40 * np.sin(2 * np.pi * 10 * time_s) + 2 * np.sin(2 * np.pi * 50 * time_s)
    assert gamma(clip(eeg, 1024), {})[STATISTICS.index("power")] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("bpm", [45, 72, 110, 170])
@pytest.mark.parametrize("rate_hz", [32, 64])
def test_heart_rate_is_fooled_neither_by_the_notch_nor_by_clipping(bpm, rate_hz):
    phase = 2 * np.pi * bpm / 60 * np.arange(6 * rate_hz) / rate_hz
    pulse = np.sin(phase) + 0.5 * np.sin(2 * phase - 0.8)
    for values in (500 + pulse, pulse.clip(-0.5, 0.5)):
        assert heart_rate(clip(values, rate_hz), {})[STATISTICS.index("median")] == pytest.approx(bpm, abs=2)


def test_heart_rate_from_a_real_pulse_is_within_2_bpm_of_the_ecg(shared_data):
    from scipy.signal import find_peaks

    path = shared_data / "formats/neurokit/bio_resting_5min_100hz.csv.gz"
    (recording,) = open_input(str(path), Hints(rate_hz=100))
    ecg, pulse = (recording.stream(kind).read().values[:, 0] for kind in ("ecg", "bvp"))
    beats = find_peaks(ecg, height=np.quantile(ecg, 0.995) / 2, distance=35)[0]
    truth = np.interp(np.arange(len(ecg)), (beats[1:] + beats[:-1]) / 2, 6000 / np.diff(beats))
    for pieces in (1, 30, 75):
        found = np.array([beats_a_minute(piece, 100).mean() for piece in np.split(pulse, pieces)])
        error = np.abs(found - truth.reshape(pieces, -1).mean(axis=1)).mean()
        print(f"{300 / pieces:g} s pieces: {error:.2f} bpm")
        assert error < 2
