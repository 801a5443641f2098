import json

import numpy as np
import pytest
import soundfile

from firmware_protocol.signals import Signal
from recordings.files import NO_HINTS
from recordings.recording import Part, Recording, stream_of
from simulator.conversation import ON_REQUEST, generate
from training.reports.addressee_study import study_page
from training.studies.addressee.experiments import study
from training.studies.addressee.reading import reading_s
from training.studies.addressee.speech_rate import anova, cohens_d, rates_of
from training.utterances import discriminant
from training.utterances.corpus import UtteranceCorpus
from turncue_base.errors import InputError


def test_every_fusion_is_tried_with_two_classes_and_three_under_both_protocols(monkeypatch):
    talk = generate(3, 150, seed=2, also=ON_REQUEST, task="addressee")
    talk.labels = [label._replace(end_s=min(label.end_s, label.start_s + 0.7)) for label in talk.labels]
    sifted = []

    def few(features, seed):
        sifted.append(len(features))
        return np.arange(features.shape[1]) < 50

    monkeypatch.setattr(discriminant, "largest_cluster", few)
    findings = study(UtteranceCorpus.of("talk", [talk]))
    found = findings["detection"]
    assert found["features"] == {"Audio": 6373, "HR": 33, "SC": 33, "EEG": 33}
    assert len({(one["protocol"], one["classes"], *one["signals"]) for one in found["results"]}) == 2 * 2 * 15
    assert {tuple(one["f1"]) for one in found["results"]} == {
        ("off_talk", "on_talk"),
        ("off_talk_other", "off_talk_self", "on_talk"),
    }
    # The selection never sees a fold's test utterances.
    assert len(sifted) == 3 + 10
    assert max(sifted) < found["utterances"]
    json.dumps(findings, allow_nan=False)
    assert "simulated" in study_page(findings).html()


def test_held_out_speakers_expose_a_signal_that_only_tells_who_is_speaking():
    rng, recordings = np.random.default_rng(0), []
    for number in range(20):
        wearer, label = f"p{number}", ("on_talk", "off_talk")[number % 2]
        values = np.tile(rng.normal(size=16), 10) + rng.normal(0, 0.001, 160)
        parts = [Part(wearer, 4 * at, 4 * at + 4, label) for at in range(10)]
        recordings.append(
            Recording(wearer, [stream_of(Signal("eda", ("eda",), "uS", 4), wearer, values)], parts=parts)
        )
    held_out, ten_fold = study(UtteranceCorpus.of("quirks", recordings))["detection"]["results"]
    assert ten_fold["macro_f1"] > 0.9
    assert held_out["macro_f1"] < 0.75


def test_anova_and_effect_sizes_equal_values_worked_out_on_paper():
    values, group = np.array([1.0, 2, 3, 3, 4, 5, 8, 9, 10]), np.array(list("aaabbbccc"))
    assert anova(values, group) == {"f": 39, "df": [2, 6], "p": pytest.approx(14**-3), "eta_squared": 0.9286}
    assert cohens_d(values[:3], values[3:6]) == -2
    assert anova(values[:3], group[:3]) is None


@pytest.fixture
def read(tmp_path):
    for seed in (0, 1):
        soundfile.write(
            tmp_path / f"{seed}.wav", np.random.default_rng(seed).normal(0, 0.1, 8000 * 130), 8000
        )

    def corpus(*rows):
        header = "path,wearer,label,start_s,end_s,text,reference_s,role"
        (tmp_path / "manifest.csv").write_text(
            "\n".join([header, *(f"{int(row[0] != 'a')}.wav,{row}" for row in rows)]), "utf-8"
        )
        return UtteranceCorpus.read(tmp_path / "manifest.csv", NO_HINTS)

    return corpus


def test_speech_rate_uses_given_lengths_and_leaves_out_single_words(read):
    rows = [
        "a,on_talk,0,3,go left,2,",
        "a,off_talk,5,6,在哪里呢,2,",
        "a,off_talk,7,8,umm ...,1,",
        "a,on_talk,9,10,,,",
    ]
    rated, left_out = rates_of(read(*rows))
    assert [one.percent for one in rated] == pytest.approx([-50, 50])
    assert left_out == {"one word": 1, "no text": 1}
    with pytest.raises(InputError, match="`reference_s` is 'long'"):
        rates_of(read("a,on_talk,0,3,go left,long,"))


def test_the_report_has_each_anova_and_keeps_names_as_text(read):
    rows = [
        f"{wearer},{label},{12 * at + late},{12 * at + late + length_s + at % 3 / 10},go left,0.5,{role}"
        for wearer, role in (("a", "giver"), ("<b>", "follower"))
        for at in range(10)
        for label, late, length_s in (("on_talk", 0, 0.8), ("off_talk", 4, 0.4))
    ]
    findings = study(read(*rows))
    rate = findings["speech_rate"]
    assert [one["utterances"] for one in rate["openings"].values()] == [12, 34]
    assert list(rate["by_category"]["role"]) == ["follower", "giver"]
    assert all(one["two_classes"]["p"] < 0.001 for one in rate["by_speaker"].values())
    assert rate["effects"][0]["gap_within_people"] == pytest.approx(80, abs=0.1)
    html = study_page(findings).html()
    assert "Box plot" in html
    assert "<b>" not in html


def test_espeak_reads_at_about_180_words_a_minute(program):
    program("espeak-ng")
    # Its words are of ordinary length. Short ones come quicker.
    text = "Continue south past the abandoned cottage, and then follow the river until you reach the bridge"
    assert 60 * len(text.split()) / reading_s(text, "") == pytest.approx(180, rel=0.25)
    assert reading_s("vire à esquerda", "pt_BR") > 0.5
    assert reading_s("--help me", "en") < 2
    with pytest.raises(InputError, match="no voice for the `language` 'zzz'"):
        reading_s("go left", "zzz")
