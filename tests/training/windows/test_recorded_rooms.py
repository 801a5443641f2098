"""From what a hub recorded of a few people to a model, with no manifest."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest

from edge.inference.card import TurnRules
from edge.inference.model import Model
from edge.utterances.detector import END_LAG_S, START_LAG_S
from edge.windows.resampling import LONGEST_FILLED_GAP_S
from edge.windows.voice_sources import DETECTED
from recordings.recording import Block, Hints
from recordings.timeline import Placement
from simulator.conversation import generate
from tests.edge.wired import Wired
from training.windows.corpus import WindowCorpus, with_block
from training.windows.evaluation import evaluate_windows
from training.windows.examples import batches
from training.windows.labels import warn_if_little_talk
from training.windows.lag import lags, with_motion_in_step
from training.windows.train import draft_card, train_windows
from turncue_base.errors import InputError

NAMES = ("Ann", "Bo", "Cy")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("study"), {n: (name, "room") for n, name in enumerate(NAMES)}
    Wired(generate(3, 240, seed=3), tables, [Model.load("intention-timing")], folder).run(240, 0.5).finish()
    return WindowCorpus.read(folder, "intention", TurnRules(), Hints())


def motion_card(corpus):
    return draft_card(corpus, "intention", TurnRules(), kinds=["accel"])


def shifted(seconds, by_s):
    talk = generate(3, seconds, seed=5)
    early = Placement(offset_s=by_s).stream
    talk.streams = [early(s) if (s.wearer, s.signal.kind) == ("p01", "accel") else s for s in talk.streams]
    return WindowCorpus.of("talk", [talk], "intention", TurnRules())


def test_each_of_three_people_is_held_out_in_turn_and_compared_with_timing(study, caplog):
    assert study.wearers == set(NAMES)
    run = train_windows(study, motion_card(study), epochs=1, baselines=True)
    comparison = run.card.quality["comparison"]
    assert (comparison["wearers"], comparison["resampled"], len(comparison["wearer_aucs"])) == (
        3,
        "minutes",
        3,
    )
    for row in ("model", "time_since_last_spoke", "timing_model"):
        low, high = comparison[row]["auc_interval"]
        assert low < comparison[row]["auc"] < high
    assert not any(name in json.dumps(comparison) for name in NAMES)
    assert "too little talk" in caplog.text


def test_a_folder_is_evaluated_as_a_manifest_of_it_would_be(study, tmp_path):
    (tmp_path / "list.csv").write_text(f"path\n{study.manifest}\n")
    listed = WindowCorpus.read(tmp_path / "list.csv", "intention", TurnRules(), Hints())
    model = Model.load("intention-timing")
    assert evaluate_windows(model, study) == evaluate_windows(model, listed)


def test_a_folder_of_other_files_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "ann.csv").write_text("x,y,z\n0,0,1\n")
    with pytest.raises(InputError, match=r"holds no recording by a hub\. List its files in a manifest"):
        WindowCorpus.read(tmp_path, "intention", TurnRules(), Hints())


def test_recording_as_much_more_as_it_asks_for_is_about_enough(caplog):
    short = shifted(300, 0)
    warn_if_little_talk(short, motion_card(short))
    more_minutes = int(caplog.text.split("Record about ")[1].split()[0])
    for share, warned in ((0.5, True), (1.5, False)):
        caplog.clear()
        warn_if_little_talk(shifted(300 + 60 * more_minutes * share, 0), motion_card(short))
        assert ("too little talk" in caplog.text) == warned


@pytest.mark.parametrize(("by_s", "left_s", "told"), [(-0.6, 0, "s early"), (0, 0, ""), (0.6, 0.6, "s late")])
def test_early_motion_is_delayed_and_late_motion_is_left(caplog, by_s, left_s, told):
    corpus = shifted(400, by_s)
    found = lags(with_motion_in_step(corpus, motion_card(corpus)))["wearers"]
    assert [one["lag_s"] for one in found] == pytest.approx([left_s, 0, 0], abs=0.1)
    warnings = [one.message for one in caplog.records if one.levelno == logging.WARNING]
    assert [told in text and "'p01'" in text for text in warnings] == [True] * bool(told)


def test_a_wearer_whose_lag_cannot_be_measured_is_named(caplog):
    corpus = shifted(400, -40)
    with_motion_in_step(corpus, motion_card(corpus))
    assert "cannot be checked for 'p01'" in caplog.text


def test_the_detectors_own_delay_is_allowed_for_and_not_reported_as_a_lag(caplog):
    def detected(voice):
        index, time_s, values = voice.read()
        begun, lingering = (np.roll(values, round(lag_s * 100)) for lag_s in (START_LAG_S, END_LAG_S))
        heard = with_block(voice, Block(index, time_s, np.maximum(begun, lingering)))
        return replace(heard, signal=DETECTED)

    talk = generate(3, 400, seed=5)
    talk.streams = [detected(s) if s.signal.kind == "voice" else s for s in talk.streams]
    corpus = WindowCorpus.of("talk", [talk], "intention", TurnRules())
    ((recording, _),) = with_motion_in_step(corpus.cached({"accel", "voice"}), motion_card(corpus)).takes
    for wearer in talk.wearers:
        assert START_LAG_S <= recording.stream("accel", wearer).start_s() < START_LAG_S + 0.15
    assert not [one for one in caplog.records if one.levelno == logging.WARNING]


def test_windows_restart_at_a_quick_swap_of_badges_as_the_hub_does(tmp_path):
    talk, models = generate(2, 30, seed=1), [Model.load("speaking-demo")]
    talk.streams = [stream for stream in talk.streams if stream.signal.kind in ("accel", "voice")]
    hub = Wired(talk, {0: ("ann", "a")}, models, tmp_path / "in").run(15)
    hub.reload({1: ("ann", "a")}, models).run(30).finish()
    (tmp_path / "list.csv").write_text("path,wearer\nin,ann\n")
    card = models[0].card
    corpus = WindowCorpus.read(tmp_path / "list.csv", "speaking", card.turns, Hints())
    time_s = np.concatenate([one.time_s for one in batches(corpus.recordings[0], card)])
    assert time_s[time_s > 15.2][0] == pytest.approx(15 + card.inputs[0].window_s, abs=0.3)
    # Voice activity is kept only at the hops, where the gap must still be too long to fill.
    voice = corpus.in_memory({"voice"}).recordings[0].stream("voice").read()
    assert np.diff(voice.index).max() > 1 + LONGEST_FILLED_GAP_S / card.hop_s
