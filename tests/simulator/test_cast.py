from firmware_protocol.signals import Signal
from recordings.recording import Recording, stream_of
from simulator.cast import groups_of, recast, wearers_of


def meeting(*wearers, **groups):
    signal = Signal("eda", ("eda",), "uS", 4)
    return Recording("meeting", [stream_of(signal, name, [1]) for name in (*wearers, *groups)], groups=groups)


def circles(recordings):
    groups = groups_of(recordings)
    return sorted([wearer for wearer in groups if groups[wearer] == group] for group in set(groups.values()))


def test_only_wearers_who_met_share_a_group():
    recordings = [
        meeting("a", "b"),
        meeting("c"),
        meeting(d="left", e="right"),
        meeting(f="left"),
        meeting("g", "b"),
    ]
    assert circles(recordings) == [["a", "b", "g"], ["c"], ["d"], ["e"], ["f"]]


def test_more_badges_than_wearers_get_new_names_and_groups():
    assert circles(recast([meeting("a", "a-2")], 5)) == [["a", "a-2"], ["a-3", "a-2-2"], ["a-4"]]


def test_fewer_badges_are_the_first_wearers_with_all_their_recordings():
    cast = recast([meeting("a"), meeting("b"), meeting("b", "a")], 1)
    assert (len(cast), wearers_of(cast)) == (2, ["a"])
