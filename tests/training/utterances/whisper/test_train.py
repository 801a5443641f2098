import json
import logging
import sys

import numpy as np
import pytest
import soundfile

from edge.inference import model_file
from edge.mqtt.subscriber import subscription
from edge.utterances.clip import AUDIO, Clip
from edge.utterances.model import UtteranceModel
from edge.utterances.utterance import Utterance
from export.tflite import to_tflite
from recordings.recording import Hints
from simulator.badges import VirtualBadges
from tests.edge.live import hub_for, is_offline, read_until, running, verdicts
from tests.edge.utterances.talk import heard, laid_out, sentence
from training.runtime import run as runs
from training.runtime.jobs import workers
from training.utterances.corpus import UtteranceCorpus
from training.utterances.recipes import recipe_for
from training.utterances.whisper import fitting, pretrained, reading
from training.utterances.whisper.store import Store
from turncue.command_table import app
from turncue_base.errors import InputError


def command(*arguments):
    app([str(argument) for argument in arguments], standalone_mode=False)


def said(samples):
    return Utterance("p9", 0, len(samples) / 16_000, {"audio": Clip(AUDIO, np.float32(samples)[:, None])})


def towers(run):
    return run.network.layers[-1].get_config()["layout"]["outputs"]


@pytest.fixture(scope="module")
def every_head(hummed, small_whisper, tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-head")
    heads = [
        "--recipe",
        "shared",
        "--stress",
        hummed / "stress.csv",
        "--disfluency",
        hummed / "disfluency.csv",
    ]
    command(
        "train", "confidence", hummed / "confidence.csv", "-o", folder, "--encoder", small_whisper, *heads
    )
    command("export", folder, "-o", folder / "model.tflite")
    return folder


@pytest.fixture(scope="module")
def model(every_head):
    return UtteranceModel(*model_file.read(every_head / "model.tflite"))


def test_one_int8_model_gives_every_heads_verdict_on_clips_of_any_length(model, hummed):
    samples = soundfile.read(hummed / "p0-1-2.wav")[0]
    for repeats in (1, 3, 25):
        judgement = model.judgement(said(np.tile(samples, repeats)))
        assert list(judgement.scores) == ["disfluency", "stress", "confidence"]
        assert {("stress", "high"), ("confidence", "high")} <= {verdict[:2] for verdict in judgement.verdicts}
    assert model.card.labels == ("low", "medium", "high")
    assert model.card.quality["conversion"] == "dynamic"


def test_the_shared_hybrid_has_one_tower_and_learns_from_the_unlabelled_rows(every_head, model):
    assert {output["tower"] for output in towers(runs.load(every_head))} == {"shared"}
    assert 0 < model.card.quality["pseudo_labelled"] <= model.card.quality["unlabelled"] == 30
    assert [spec.front_end for spec in model.card.inputs] == ["log_mel", "egemaps"]
    assert not (every_head / ".unfinished").exists()


def test_no_head_learns_from_the_people_that_confidence_is_judged_on(model):
    training = model.card.training
    assert training.validation_wearers and not set(training.validation_wearers) & set(training.wearers)


def test_export_checks_int8_on_warped_copies_too_and_refuses_a_real_loss(every_head):
    run = runs.load(every_head)
    assert (run.target[:, -1] >= 0).sum() == 5 * run.card.quality["utterances"]
    with pytest.raises(InputError, match="loses too much"):
        to_tflite(run._replace(validation=[column[::-1] for column in run.validation]))


def test_weights_that_int8_would_spoil_are_exported_in_float(every_head, model, monkeypatch):
    monkeypatch.setattr("export.tflite._MOST_SHIFT", 1e-5)
    content, card = to_tflite(runs.load(every_head))
    assert (
        card.quality["conversion"] == "float" and UtteranceModel(content, card).card.heads == model.card.heads
    )
    assert card.quality["exported_macro_f1"] == card.quality["float_macro_f1"]


def test_one_person_under_two_names_cannot_teach_a_detector(hummed, small_whisper, tmp_path):
    header, *rows = (hummed / "stress.csv").read_text().splitlines()
    renamed = [f"{hummed}/{row.replace(',p', ',actor')}" for row in rows]
    (tmp_path / "acted.csv").write_text("\n".join([header, *renamed]))
    options = ["--encoder", small_whisper, "--stress", tmp_path / "acted.csv"]
    with pytest.raises(InputError, match=r"is by 'actor(\d)'.*the same audio by 'p\1'"):
        command("train", "confidence", hummed / "confidence.csv", "-o", tmp_path / "run", *options)


def test_audio_that_the_model_would_refuse_is_not_learnt_from(hummed, small_whisper, tmp_path):
    for person in "012":
        soundfile.write(
            tmp_path / f"{person}.wav", soundfile.read(hummed / f"p{person}-0-0.wav")[0][::2], 8000
        )
    rows = [f"{person}.wav,{person},{label}" for person in "012" for label in ("low", "high")]
    (tmp_path / "calls.csv").write_text("\n".join(["path,wearer,label", *rows]))
    with pytest.raises(InputError, match="runs at 8000 Hz, and the model needs 16000 Hz"):
        command("train", "stress", tmp_path / "calls.csv", "-o", tmp_path / "run", "--encoder", small_whisper)


def test_evaluate_counts_an_empty_clip_as_a_miss_and_names_the_labels_it_never_met(
    every_head, hummed, turncue, tmp_path
):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16_000)
    (tmp_path / "m.csv").write_text(f"path,wearer,label\n{hummed}/p0-1-2.wav,a,high\nempty.wav,b,high\n")
    evaluate = ["evaluate", every_head / "model.tflite", tmp_path / "m.csv"]
    figures = json.loads(turncue(*evaluate, "--json"))
    assert (figures["utterances"], figures["abstained"], figures["accuracy"]) == (2, 1, 0.5)
    assert "No utterance here is labelled 'low'" in turncue(*evaluate)


def test_reading_on_workers_gives_the_same_clips_and_is_not_done_twice(
    hummed, small_whisper, tmp_path, monkeypatch
):
    corpus = UtteranceCorpus.read(hummed / "stress.csv", Hints()).only(["p0"])
    how = corpus, reading.TaskLabels.of("stress", corpus)
    audio = reading.AudioInputs(pretrained.load(str(small_whisper)).shape, denoise=False, acoustics=False)
    here, there = Store(tmp_path / "here"), Store(tmp_path / "there")
    keys = reading.read_examples(*how, audio, here).keys
    with workers(2):
        reading.read_examples(*how, audio, there)
    monkeypatch.delattr(reading, "tensor_of")
    assert reading.read_examples(*how, audio, there).keys.tolist() == keys.tolist()
    assert all(np.array_equal(here.read(key)["mel"], there.read(key)["mel"]) for key in keys)


def test_a_type_with_no_training_data_is_left_out_and_the_card_says_so(model):
    assert model.card.heads[0].labels == ("block", "word_repetition")
    assert set(model.card.left_out) == {"prolongation", "interjection", "sound_repetition"}


def test_it_abstains_on_short_clips_silence_hiss_and_hum(model, hummed):
    short = soundfile.read(hummed / "p0-0-0.wav")[0][:6000]
    hiss, hum = np.random.default_rng(0).normal(0, 0.1, 48_000), 0.1 * np.sin(np.arange(48_000) * 0.2)
    for samples in (short, np.zeros(48_000), hiss, hum):
        assert [verdict.label for verdict in model.judge(said(samples))] == ["unknown"] * 3


def test_real_speech_through_a_virtual_badge_reaches_a_subscriber(every_head, shared_data, mosquitto):
    talk = heard(anna=laid_out(8, (1, sentence(shared_data, 2, 0)), (4.5, sentence(shared_data, 2, 2))))
    with VirtualBadges([talk], speed=4) as fleet, subscription(mosquitto.url) as messages:
        hub = hub_for(fleet.tables(), mosquitto.url, [every_head / "model.tflite"], 4, tick_s=0.1)
        with running(fleet, hub) as (playing, _):
            seen = verdicts(messages, "confidence", 2)
            playing.result(timeout=100)
        seen += read_until(messages, is_offline)
    events = [message.document for message in seen if message.topic.endswith("/anna/confidence")]
    assert len(events) == 2 and all(
        event["probability"] > 0.33 and not event["simulated"] for event in events
    )
    assert sum(message.topic.endswith("/anna/stress") for message in seen) == 2


def test_evaluate_scores_the_labelled_rows(every_head, hummed, turncue):
    figures = json.loads(
        turncue(
            "evaluate", every_head / "model.tflite", hummed / "confidence.csv", "--json", "--include-seen"
        )
    )
    assert figures["utterances"] == 36 and figures["macro_f1"] > 0.9


def test_the_paper_recipe_gives_each_head_its_own_upper_layers(hummed, small_whisper, tmp_path):
    options = [
        "--recipe",
        "paper",
        "--epochs",
        1,
        "--encoder",
        small_whisper,
        "--disfluency",
        hummed / "disfluency.csv",
    ]
    command("train", "confidence", hummed / "confidence.csv", "-o", tmp_path, *options)
    run = runs.load(tmp_path)
    assert [output["tower"] for output in towers(run)] == ["block", "word_repetition", "confidence"]
    assert run.card.inputs[0].settings["denoise"] and "no training data" in run.card.left_out["stress"]


def test_the_default_for_confidence_is_the_recipe_that_needs_no_opensmile(
    hummed, small_whisper, tmp_path, monkeypatch
):
    assert recipe_for("confidence", None) == "probe"
    from edge.utterances.front_ends.smile import smile

    smile.cache_clear()
    monkeypatch.setitem(sys.modules, "opensmile", None)
    train = ["train", "confidence", hummed / "confidence.csv", "-o", tmp_path, "--encoder", small_whisper]
    for recipe in ("paper", "shared"):
        with pytest.raises(InputError, match="openSMILE"):
            command(*train, "--recipe", recipe)
    command(*train, "--epochs", 1)
    card = json.loads((tmp_path / "card.json").read_text())
    assert (card["recipe"], len(card["inputs"])) == ("probe", 1) and card["quality"]["pseudo_labelled"]


def test_by_default_only_disfluency_has_upper_layers_and_stress_can_take_a_baseline(
    hummed, small_whisper, tmp_path
):
    heads = ["--stress", hummed / "stress.csv", "--disfluency", hummed / "disfluency.csv", "--epochs", 1]
    command(
        "train", "confidence", hummed / "confidence.csv", "-o", tmp_path, "--encoder", small_whisper, *heads
    )
    run = runs.load(tmp_path)
    assert [one["name"] for one in towers(run) if one["tower"]] == ["disfluency"]
    assert run.card.quality["macro_f1"] > 0.6
    (calm,) = (head.calm for head in run.card.heads if head.calm)
    assert calm[0] > 0 > calm[1]


def test_an_interrupted_training_resumes_and_ends_as_if_it_had_not_been(
    hummed, small_whisper, tmp_path, monkeypatch, caplog
):
    train = [
        "train",
        "addressee",
        hummed / "stress.csv",
        "--recipe",
        "whisper",
        "--epochs",
        3,
        "--encoder",
        small_whisper,
        "-o",
    ]
    command(*train, tmp_path / "whole")
    step = fitting.Learner.step

    def interrupted(self, output, batch, schedule, share_done, rng):
        if share_done > 0.8:
            raise MemoryError
        step(self, output, batch, schedule, share_done, rng)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(fitting.Learner, "step", interrupted)
        command(*train, tmp_path / "resumed")
    monkeypatch.setattr(fitting.log, "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, fitting.log.name):
        command(*train, tmp_path / "resumed")
    assert "resuming after epoch 2" in caplog.text and "epoch 1 of 3" not in caplog.text
    whole, resumed = (np.load(tmp_path / name / "arrays.npz")["logits"] for name in ("whole", "resumed"))
    np.testing.assert_allclose(resumed, whole, atol=1e-5)


@pytest.mark.parametrize(
    ("task", "manifest", "options", "cause"),
    [
        ("disfluency", "stress.csv", [], "'high' is no type of disfluency"),
        ("stress", "stress.csv", ["--stress", "other.csv"], "only for confidence"),
        ("stress", "stress.csv", ["--votes", "3"], "only for disfluency"),
        ("addressee", "stress.csv", ["--encoder", "tiny"], "only for the Whisper recipes"),
        ("stress", "stress.csv", ["--encoder", "."], "config.json"),
        ("stress", "stress.csv", ["--encoder", "no/such/folder"], "it is no folder"),
    ],
)
def test_bad_input_is_refused_with_its_cause(hummed, tmp_path, task, manifest, options, cause):
    with pytest.raises(InputError, match=cause):
        command("train", task, hummed / manifest, "-o", tmp_path, *options)
