import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordings.pace import find_pace
from recordings.stamps import stamped_blocks

TRUE = np.arange(3000)


def placed(stamps, cuts=()):
    pace = find_pace(stamps)
    rate_hz = pace.rate_hz(1.0)
    blocks = list(stamped_blocks(np.split(np.c_[stamps, stamps], sorted(cuts)), pace, rate_hz, 1.0))
    index, time_s, _ = (np.concatenate(column) for column in zip(*blocks, strict=True))
    assert (np.diff(index) > 0).all()
    assert (np.diff(time_s) >= 0).all()
    assert (index[0], time_s[0], len(index)) == (0, 0, len(stamps))
    return rate_hz, index, time_s


def noise(seed, size):
    return np.random.default_rng(seed).uniform(-size, size, len(TRUE))


CLOCKS = {
    "exact": lambda seed: TRUE / 50,
    "jitter": lambda seed: (TRUE + noise(seed, 0.45)) / 50,
    "jitter that reorders": lambda seed: (TRUE + noise(seed, 0.8)) / 50,
    "rare stalls": lambda seed: np.maximum.accumulate(TRUE + 12 * (TRUE % 700 == 699)) / 50,
    "equal bursts": lambda seed: (TRUE + seed) // 10 / 5,
    "uneven bursts": lambda seed: TRUE // 12 * 0.24 + TRUE % 12 * 1e-4 + noise(seed, 0.03)[TRUE // 12],
    "whole seconds": lambda seed: ((TRUE + seed) // 50).astype(float),
    "coarse ticks": lambda seed: np.floor(TRUE / 50 * 64) / 64,
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("seed", range(8))
def test_jitter_and_bursts_are_not_gaps_but_a_loss_is(clock, seed):
    stamps = CLOCKS[clock](seed)
    rate_hz, index, _ = placed(stamps)
    assert rate_hz == 50
    np.testing.assert_array_equal(index, TRUE)

    _, index, time_s = placed(np.delete(stamps, np.s_[1800:2100]))
    assert np.flatnonzero(np.diff(index) > 1).tolist() == [1799]
    assert index[-1] == pytest.approx(TRUE[-1], abs=3)
    assert time_s[-1] == pytest.approx(TRUE[-1] / 50, abs=1)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3])
def test_every_lost_sample_of_a_steady_clock_is_found(share):
    kept = TRUE[np.r_[True, np.random.default_rng(0).random(len(TRUE) - 1) > share]]
    rate_hz, index, _ = placed(kept / 50)
    assert rate_hz == 50
    np.testing.assert_array_equal(index, kept)


def test_time_follows_the_stamps_while_the_rate_is_nominal():
    rate_hz, _, time_s = placed(1.7e9 + TRUE / 50.05)
    assert rate_hz == 50
    np.testing.assert_allclose(time_s, TRUE / 50.05, atol=1e-5)


def test_an_odd_rate_is_kept_and_is_the_same_in_a_file_cut_short():
    stamps = np.round(TRUE / 56.6, 3)
    assert placed(stamps)[0] == placed(stamps[:300])[0] == pytest.approx(56.6, abs=0.02)


@pytest.mark.parametrize("jump_s", [-3600, -1e9, 1e9])
@pytest.mark.parametrize("at", [5, 1500])
def test_a_clock_jump_is_one_gap(jump_s, at):
    _, index, time_s = placed(TRUE / 50 + jump_s * (at <= TRUE))
    assert np.flatnonzero(np.diff(index) > 1).tolist() == [at - 1]
    assert time_s[at] - time_s[at - 1] == pytest.approx(max(jump_s, 1) + 0.02)


def test_one_wild_stamp_does_not_move_what_follows():
    _, index, time_s = placed(np.where(TRUE == 900, 0, 1.7e9 + TRUE / 50))
    np.testing.assert_array_equal(index, TRUE)
    np.testing.assert_allclose(time_s, TRUE / 50, atol=1e-5)


@given(st.sampled_from(list(CLOCKS)), st.lists(st.integers(0, len(TRUE)), max_size=12))
def test_how_the_rows_are_cut_changes_nothing(clock, cuts):
    stamps = np.delete(CLOCKS[clock](0) - 500 * (TRUE > 2200), np.s_[1000:1200])
    for whole, cut in zip(placed(stamps), placed(stamps, cuts), strict=True):
        np.testing.assert_allclose(cut, whole, atol=2e-6)
