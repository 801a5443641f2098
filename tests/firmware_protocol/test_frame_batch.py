from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_protocol import frames
from firmware_protocol.frame_batch import FrameBatch

BODIES = st.one_of(
    st.binary(max_size=40),
    st.builds(bytes.__mul__, st.sampled_from([b"\0", b"a", b"ab\0"]), st.integers(20, 350)),
    st.integers(240, 248).map(b"a".__mul__),
)
SEALED = st.builds(frames.seal, st.integers(0, 5), st.integers(0, 65535), st.integers(0, 65535), BODIES)
DAMAGE = st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=3)


def outcome(unseal, piece):
    try:
        return unseal(piece)
    except frames.BadFrameError as error:
        return str(error)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(SEALED | SEALED | st.binary(max_size=12), max_size=8), DAMAGE)
def test_frames_unsealed_together_are_those_unsealed_singly(parts, damage):
    wire = bytearray(b"".join(parts))
    for share, value in damage if wire else ():
        wire[int(share * len(wire))] = value
    wire = b"\0%b\0" % wire
    expected = [outcome(frames.unseal, piece) for piece in wire.split(b"\0") if piece]
    batch = FrameBatch(wire)
    assert [outcome(batch.frame, piece) for piece in range(len(batch.start))] == expected
    assert batch.length.tolist() == [len(one) if isinstance(one, bytes) else 0 for one in expected]


def test_any_one_wrong_bit_costs_its_own_frame_and_no_other():
    sealed = [frames.seal(2, badge, 7, bytes([badge, 0, 0, 9, 200])) for badge in range(3)]
    for bit in range(8, 8 * len(sealed[1]) - 8):
        damaged = (int.from_bytes(sealed[1]) ^ 1 << bit).to_bytes(len(sealed[1]))
        first, *middle, last = FrameBatch(sealed[0] + damaged + sealed[2]).length.tolist()
        assert first == last == 15 and not any(middle)
