import shutil

import numpy as np
import pytest
import soundfile

from recordings.files import NO_HINTS
from recordings.manifest import read_manifest
from training.data.corpus import read_people
from turncue_base.errors import InputError


@pytest.fixture
def listed(tmp_path):
    rng = np.random.default_rng(0)
    soundfile.write(tmp_path / "a.wav", rng.normal(0, 0.1, (8000 * 40, 2)), 8000)
    soundfile.write(tmp_path / "b.wav", rng.normal(0, 0.1, (8000 * 40, 2)), 8000)
    shutil.copy(tmp_path / "a.wav", tmp_path / "copy.wav")
    table = np.c_[np.arange(400) / 10, rng.normal([0, 0, 1], 0.01, (400, 3))]
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header="t,ax,ay,az", comments="")
    turns = [("m", 1, "Ann"), ("m", 4, "Bo"), ("n", 1, "Ann")]
    lines = [f"SPEAKER {name} 1 {start_s} 2 <NA> <NA> {who} <NA> <NA>\n" for name, start_s, who in turns]
    (tmp_path / "all.rttm").write_text("".join(lines))
    (tmp_path / "m.rttm").write_text("".join(lines[:2]))

    def write(rows):
        header = "path,wearer,recording,tier,columns,start_s,end_s\n"
        padded = (row + "," * (6 - row.count(",")) for row in rows.split())
        (tmp_path / "list.csv").write_text(header + "\n".join(padded))
        return tmp_path / "list.csv"

    return write


@pytest.mark.parametrize(
    "rows",
    [
        "a.wav,ann ./a.wav,bo",
        "a.wav,ann copy.wav,bo",
        "a.csv,ann,r a.csv,bo,r",
        "a.wav,ann,,,left a.wav,bo,,,1",
        "a.wav,ann a.wav,bo,,,right",
        "a.wav,ann,,,,1,4 a.wav,bo,,,,1.2,4.1",
        "a.wav,ann a.wav,bo,,,,20,35",
        "a.csv,ann a.csv,bo,,,,20,23",
        "m.rttm,ann,,Ann m.rttm,bo,,Ann",
        "a.wav,ann,r m.rttm,ann,r,Ann a.wav,bo,s m.rttm,bo,s,Ann",
    ],
)
def test_one_signal_under_two_names_is_refused_for_training_but_still_replays(listed, rows):
    with pytest.raises(InputError, match=r"line \d: .* 'bo' .* line \d .* 'ann'.*trained and tested"):
        read_people(listed(rows), NO_HINTS)
    assert read_manifest(listed(rows))


@pytest.mark.parametrize(
    "rows",
    [
        "a.wav,ann b.wav,bo",
        "a.wav,ann a.wav,Ann",
        "a.wav,ann,,,left a.wav,bo,,,right",
        "a.csv,ann,,,,0,20.1 a.csv,bo,,,,20",
        "a.wav,ann,,,,0,8 a.wav,bo,,,,7,12 a.wav,bo,,,,2,3",
        "m.rttm,ann m.rttm,bo",
        "all.rttm,ann,m,Ann all.rttm,cy,n,Ann",
        "a.wav,ann,r a.wav,bo,r m.rttm,,r",
        "a.wav,ann,r m.rttm,ann,r,Ann b.wav,bo,s m.rttm,bo,s,Ann",
    ],
)
def test_people_may_share_a_file_by_channel_time_speaker_or_recording(listed, rows):
    assert read_people(listed(rows), NO_HINTS)
