import numpy as np
import pytest

from edge.utterances.clip import AUDIO, Clip
from edge.utterances.front_ends.log_mel import log_mel, speech_log_mel
from edge.utterances.front_ends.speech import prepared_speech

TIME_S = np.arange(32_000) / 16_000
SYLLABLES = np.sin(2 * np.pi * 440 * TIME_S) * np.sin(2 * np.pi * 2 * TIME_S).clip(0) * 0.3


def clip(samples):
    return Clip(AUDIO, np.float32(samples)[:, None])


def test_the_frames_do_not_depend_on_gain_or_on_silence_around_the_speech():
    usual = speech_log_mel(clip(np.pad(SYLLABLES, 4096)), {})
    np.testing.assert_allclose(speech_log_mel(clip(np.pad(SYLLABLES / 30, 8 * 4096)), {}), usual, atol=2e-3)
    assert usual.dtype == np.float32 and usual.shape[1] == 80 and 170 < len(usual) < 210


@pytest.mark.parametrize("samples", [4800, 4959, 5121, 16_000])
def test_there_is_an_even_number_of_frames_and_1_khz_peaks_in_its_band(samples):
    frames = log_mel(np.sin(2 * np.pi * 1000 * TIME_S[:samples]))
    assert len(frames) == samples // 320 * 2 and frames[5].argmax() == 26


def test_noise_reduction_quietens_the_gaps_and_keeps_the_speech():
    noisy = clip(SYLLABLES + np.random.default_rng(0).normal(0, 0.03, len(TIME_S)))

    def signal_to_noise_db(denoise):
        speech = prepared_speech(noisy, {"denoise": denoise})
        clean = SYLLABLES[: len(speech)]
        kept = clean * (speech @ clean) / (clean @ clean)
        return 10 * np.log10((kept**2).sum() / ((speech - kept) ** 2).sum())

    assert signal_to_noise_db(True) > signal_to_noise_db(False) + 10


@pytest.mark.parametrize(
    "samples", [SYLLABLES[:100], np.pad(SYLLABLES[1000:2500], 16_000), np.full(9000, 0.2)]
)
def test_a_click_or_a_constant_is_no_speech(samples):
    assert prepared_speech(clip(samples), {"denoise": True}) is None
