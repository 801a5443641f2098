import numpy as np
import pytest
import soundfile

from recordings.files import NO_HINTS
from training.data.public_corpora import emotion_of
from training.utterances.corpus import UtteranceCorpus
from turncue_base.errors import InputError


@pytest.fixture
def read(tmp_path):
    np.savetxt(
        tmp_path / "eda.csv",
        np.c_[np.arange(400) / 4, np.arange(400)],
        delimiter=",",
        header="time_s,eda",
        comments="",
    )
    (tmp_path / "bvp.csv").write_text((tmp_path / "eda.csv").read_text().replace("eda", "bvp"))
    for number, wearer in enumerate(["a", "b", "c", *(f"p{n}" for n in range(9))]):
        (tmp_path / f"{wearer}.csv").write_text((tmp_path / "eda.csv").read_text() + f"100,{number}\n")
    (tmp_path / "marks.txt").write_text("1\t3\tOn-Talk\n5\t6\tOff-Talk Self\n8\t9\tunknown\n")

    def corpus(*lines):
        (tmp_path / "manifest.csv").write_text("\n".join(lines))
        return UtteranceCorpus.read(tmp_path / "manifest.csv", NO_HINTS)

    return corpus


def spans(spoken):
    return [(part.label, utterance.start_s, utterance.end_s) for _, part, utterance in spoken]


def test_a_label_file_cuts_a_long_recording_however_its_labels_are_spelt(read):
    corpus = read("path,wearer,recording", "eda.csv,a,r", "marks.txt,a,r")
    assert spans(corpus.labelled(None, 10)) == [("on_talk", 1, 3), ("off_talk_self", 5, 6)]


def test_long_parts_become_pieces_and_unlabelled_rows_are_kept_apart(read):
    corpus = read(
        "path,wearer,label,start_s,end_s", "eda.csv,a,x,0,40", "eda.csv,a,y,40,65", "bvp.csv,b,,0,2"
    )
    assert spans(corpus.labelled(None, 20)) == [("x", 0, 20), ("x", 20, 40), ("y", 40, 65)]
    assert spans(corpus.unlabelled(None, 20)) == [("", 0, 2)]


def test_the_rows_of_one_utterance_are_merged_though_their_clocks_round_differently(read):
    header = "path,wearer,recording,label,kind,offset_s,start_s,end_s,text"
    corpus = read(header, "eda.csv,a,r,x,eda,0,0.3,3.3,", "bvp.csv,a,r,x,bvp,0.1,0.2,3.21,go left")
    ((_, part, utterance),) = corpus.labelled(None, 10)
    assert (part.text, sorted(utterance.clips)) == ("go left", ["bvp", "eda"])


def test_labels_with_no_signal_are_refused(read):
    with pytest.raises(InputError, match="has labels, but no signal"):
        read("path,wearer", "eda.csv,a", "marks.txt,a")


@pytest.mark.parametrize("seed", range(4))
def test_a_split_keeps_people_apart_and_every_label_in_training(read, seed):
    rows = [f"p{n}.csv,p{n},{label},{'test' * (n == 0)}" for n in range(6) for label in "xy"]
    corpus = read("path,wearer,label,split", *rows, "p5.csv,p5,rare,")
    _, training, validation, test = corpus.split(seed)
    assert validation and sorted(training + validation) == ["p1", "p2", "p3", "p4", "p5"] and test == ["p0"]
    assert corpus.only(training).labels == ("rare", "x", "y")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["a,,", "b,,", "c,,"], "no utterance has a label"),
        (["a,x,", "b,y,"], "too few people: 2"),
        (["a,x,", "b,x,", "c,x,"], "every label is 'x'"),
        (["a,x,", "b,y,", "c,z,"], "too few people have the label"),
        (
            ["a,x,validation", "b,x,", "c,y,"],
            "`split` column marks 'a' as validation.*validation with no label 'y'",
        ),
        (["a,x,train", "a,y,test", "b,x,", "c,y,"], "is in test and train"),
    ],
)
def test_what_cannot_be_split_says_why(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read("path,wearer,label,split", *(f"{row[0]}.csv,{row}" for row in rows)).split(0)


def test_what_r_and_pandas_write_for_an_empty_cell_is_no_class(read):
    labels = ["NA", "NaN", "n/a", "#N/A", "<NA>", "?", "none", "-", "+"]
    corpus = read("path,wearer,label", *(f"p{n}.csv,p{n},{label}" for n, label in enumerate(labels)))
    assert corpus.labels == ("+", "-", "none")
    assert len(list(corpus.unlabelled(None, 200))) == 6


def test_a_labelled_part_with_no_samples_is_not_lost(read):
    header = "path,wearer,label,kind,start_s,end_s"
    corpus = read(header, "eda.csv,a,x,eda,0,2", "bvp.csv,b,z,bvp,1,2")
    assert spans(corpus.labelled(["eda"], 10)) == [("x", 0, 2), ("z", 1, 1)]


def test_an_emotion_comes_from_the_audios_name_whatever_its_recording_is_called(read, tmp_path):
    sad, angry = "03-01-04-01-01-01-07.wav", "03-01-05-01-01-01-07.wav"
    for name in (sad, angry):
        soundfile.write(tmp_path / name, np.sin(np.arange(80_000) / 9) / 2, 8000)
    rows = [f"{sad},a,r,0,high", f"{angry},a,r,20,", "marks.txt,a,r,20,"]
    spoken = read("path,wearer,recording,offset_s,label", *rows).labelled(None, 10)
    assert [emotion_of("r", one.part) for one in spoken] == ["sad", "angry", "angry"]
