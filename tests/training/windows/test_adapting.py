import json

import numpy as np
import pytest
import soundfile

from edge.inference.utterance_card import Head
from simulator.corpus import write_corpus
from tests.edge.utterances import tiny
from training.data.provenance import seen_among
from training.runtime.run import load
from training.windows import fitting
from turncue_base.errors import InputError


def test_against_gives_the_paired_difference_for_each_wearer_and_each_model_s_cost(
    turncue, manifest, tmp_path
):
    line = ["evaluate", "intention-demo", manifest, "--include-seen"]
    figures = json.loads(turncue(*line, "--against", "intention-timing", "--json"))
    alone = [
        json.loads(turncue("evaluate", name, *line[2:], "--json"))
        for name in ("intention-demo", "intention-timing")
    ]
    assert [figures["value"], figures["other_value"]] == pytest.approx(
        [one["auc"] for one in alone], abs=1e-3
    )
    assert [one["recall"] for one in figures["models"]] == [one["recall"] for one in alone]
    assert [one["wearer"] for one in figures["by_wearer"]] == ["p01", "p02", "p03"]
    for paired in (figures, *figures["by_wearer"]):
        low, high = paired["difference_interval"]
        assert low < paired["difference"] < high
    assert all(one["bytes"] > 1000 and one["cpu_us_a_wearer_second"] > 0 for one in figures["models"])
    assert "no difference" in turncue(*line, "--against", "intention-demo", "--report", tmp_path / "r.html")
    assert "By wearer" in (tmp_path / "r.html").read_text()
    with pytest.raises(InputError, match="its task is speaking"):
        turncue(*line, "--against", "speaking-demo")


def test_fine_tuning_starts_from_the_run_and_remembers_whom_it_met(turncue, manifest, tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    fitting.keras.backend.clear_session()
    turncue("train", "speaking", manifest, "--inputs=accel", "--epochs=1", "--credit=A study.", "-o", first)
    new = write_corpus(tmp_path / "new", people=3, minutes=2, seed=6)
    header, *rows = [row.replace(",p0", ",q0") for row in new.read_text().splitlines() if ".eaf" not in row]
    new.write_text("\n".join([f"{header},activity", *(f"{row},{row[:3]}" for row in rows)]))  # for side heads
    for refused, cause in [(["--window=2"], "set by the run"), (["-o", first], "would replace")]:
        with pytest.raises(InputError, match=cause):
            turncue("train", "speaking", new, "--from", first, "-o", second, *refused)
    with pytest.raises(InputError, match="a run of speaking"):
        turncue("train", "intention", new, "--from", first, "-o", second)
    # With no learning, any change in the scores would come from how the weights were carried over.
    fitting.keras.backend.clear_session()  # as in a new process, where layers' names count from 0 again
    monkeypatch.setattr(fitting, "FINE_TUNING_RATE", 0)
    turncue("train", "speaking", new, "--from", first, "--epochs=1", "--gyro-unit=rad/s", "-o", second)
    before, after = load(first), load(second)
    windows = [tensor[:200] for tensor in after.validation]
    assert fitting.logits(after.network, windows) == pytest.approx(
        fitting.logits(before.network, windows), abs=1e-3
    )
    assert seen_among(["p01", "q02", "r01"], after.card.training) == {"p01", "q02"}
    assert after.card.training.credit == "A study." and "--from first" in after.card.training.command
    assert after.card.training.command.endswith("--gyro-unit rad/s")
    assert "int8" in turncue("export", second, "-o", tmp_path / "m.tflite")


def test_against_compares_utterance_models_whatever_the_order_of_their_labels(turncue, tmp_path):
    rows = ["path,wearer,label"]
    for number in range(24):
        wearer, loud = f"w{number // 6}", number % 2
        soundfile.write(
            tmp_path / f"{number}.wav", np.resize([1, -1], 16_000 + number) * (0.1 if loud else 0.002), 16_000
        )
        rows.append(f"{number}.wav,{wearer},{'on_talk' if loud else 'off_talk'}")
    (manifest := tmp_path / "m.csv").write_text("\n".join(rows))
    swapped = Head(task="addressee", labels=("on_talk", "off_talk"))
    right = tiny.linear(tmp_path / "right.tflite")
    always_on = tiny.linear(tmp_path / "on.tflite", [[0, 0], [0, 0]], [5, 0], heads=[swapped])
    figures = json.loads(turncue("evaluate", right, manifest, "--against", always_on, "--json"))
    assert (figures["value"], figures["other_value"], figures["difference"]) == (1, 0.3333, 0.6667)
    assert [one["accuracy"] for one in figures["models"]] == [1, 0.5] and len(figures["by_wearer"]) == 4
    assert "macro-F1" in turncue("evaluate", right, manifest, "--against", always_on)
