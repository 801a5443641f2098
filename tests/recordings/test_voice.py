from hypothesis import given
from hypothesis import strategies as st

from recordings.voice import voice_stream


@given(st.lists(st.tuples(st.integers(-500, 3000), st.integers(0, 900)), max_size=8))
def test_a_sample_is_on_exactly_when_an_interval_covers_it(turns_ms):
    intervals = [(start / 1000, start / 1000 + length / 1000) for start, length in turns_ms]
    expected = [any(0 <= 10 * i - start < length for start, length in turns_ms) for i in range(300)]
    assert voice_stream(intervals, "p", 3.0).read().values[:, 0].tolist() == expected
