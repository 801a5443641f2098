import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import turncue
from turncue.command_table import app

ODD_NAMES = ("=1+1", "../<b>$\\x$,\x01")


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_converted_signals_open_again_as_they_were(recorded, tmp_path):
    run("convert", recorded.segments[1], "--signals", tmp_path / "out")
    before, after = (
        turncue.open_recording(recorded.segments[1]),
        turncue.open_recording(tmp_path / "out/manifest.csv"),
    )
    assert after.groups == before.groups and (tmp_path / "out/bob-voice-inferred.csv").exists()
    for old, new in zip((s for s in before.streams if not s.inferred), after.streams, strict=True):
        assert (new.wearer, new.signal, new.simulated) == (old.wearer, old.signal, True)
        assert np.array_equal(new.read().values, old.read().values)
        assert np.allclose(new.read().time_s, old.read().time_s, atol=1e-5)


def test_the_events_table_has_every_live_event(recorded, tmp_path):
    run("convert", recorded.folder, "--events", tmp_path / "events.csv")
    rows = table(tmp_path / "events.csv")
    assert {int(row["number"]): (row["label"], float(row["probability"])) for row in rows} == {
        event.number: (event.label, event.probability) for event in recorded.events
    }
    assert rows[0]["time"].startswith("2027-01-15T08:00:0")


def test_elan_tiers_lie_on_the_videos_time(recorded, tmp_path):
    run("convert", recorded.folder, "--elan", tmp_path / "a.eaf", "--video", "a.mp4", "--video-start", -2)
    labels = turncue.open_recording(tmp_path / "a.eaf").labels
    began_s = [e.time_s + 2 for e in recorded.events if (e.wearer, e.label) == ("bob", "speaking")]
    assert [one.start_s for one in labels if one.tier == "bob speaking"] == pytest.approx(began_s, abs=1e-3)
    assert sum("outcome" in one.tier for one in labels) == sum(e.task == "outcome" for e in recorded.events)
    assert max(one.end_s for one in labels if one.text == "speaking") <= 42.001


def test_names_stay_text(record, tmp_path):
    record(tmp_path / "in", ODD_NAMES, seconds=20)
    out = tmp_path / "out"
    run("convert", tmp_path / "in", "--signals", out, "--events", out / "e.csv", "--elan", out / "e.eaf")
    run("plot", tmp_path / "in", "-o", out / "plot.svg")
    for name in ("e.csv", "manifest.csv"):
        assert {row["wearer"] for row in table(out / name)} == {"'=1+1", ODD_NAMES[1]}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    assert turncue.open_recording(out / "e.eaf").labels
    assert "../<b>$\\x$," in "".join(ElementTree.parse(out / "plot.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [
        ("convert", "--events", "a.csv"),
        ("convert", "--elan", "a.eaf"),
        *(("plot", "-o", f"a.{kind}") for kind in ("png", "svg", "pdf")),
    ],
)
def test_only_an_earlier_output_is_replaced(recorded, tmp_path, command, option, name):
    for _ in range(2):
        run(command, recorded.segments[2], option, tmp_path / name)
    (tmp_path / name).write_text("a week of work")
    with pytest.raises(turncue.InputError, match="exists"):
        run(command, recorded.segments[2], option, tmp_path / name)
    assert (tmp_path / name).read_text() == "a week of work"


def test_signals_never_go_into_a_folder_that_is_in_use(recorded):
    with pytest.raises(turncue.InputError, match="not empty"):
        run("convert", recorded.folder, "--signals", recorded.folder)


def test_a_plot_shows_signals_speech_scores_and_events(recorded, tmp_path):
    models = [f"--model={name}" for name in recorded.MODELS]
    run("plot", recorded.folder, "-o", tmp_path / "a.svg", *models, "--wearer", "bob", "--wearer", "cleo")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()}
    assert {"bob", "accel (g)", "speaking", "speaking score", "intention score"} <= texts
    assert "anna" not in texts and any(text.startswith("intention, ") for text in texts)


def test_replay_starts_and_stops_where_it_is_told(recorded):
    lines = run(
        "replay", recorded.folder, "--model=speaking-demo", "--start=10", "--stop=0:00:30"
    ).splitlines()
    expected = [round(e.time_s, 3) for e in recorded.events if e.task == "speaking" and 10 <= e.time_s < 30]
    assert sorted(json.loads(line)["time_s"] for line in lines) == sorted(expected) != []


def test_a_paced_replay_gives_the_same_part(recorded):
    command = (
        "replay",
        recorded.folder,
        *(f"--model={name}" for name in recorded.MODELS),
        "--start=11",
        "--stop=20",
    )
    quick, paced = (
        sorted(
            (event["time_s"], event["wearer"], event["label"]) for event in map(json.loads, text.splitlines())
        )
        for text in (run(*command), run(*command, "--speed=20"))
    )
    assert paced == quick != []


def test_an_array_scores_like_the_stream_that_it_came_from(recorded):
    stream = recorded.talk.stream("voice", "anna")
    array = turncue.recording_of(stream.read().values[:, 0], kind="voice", rate_hz=100, wearer="anna")
    scores = [
        turncue.replay(one, "intention-timing").scores["anna", "intention"]
        for one in (array, turncue.Recording("a", [stream]))
    ]
    assert np.array_equal(*scores) and len(scores[0].time_s) > 300


def test_the_examples_in_the_manual_run(recorded, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    monkeypatch.chdir(recorded.folder.parent)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["values"].shape == (1000, 3)
    assert all(f"`{name}" in manual and getattr(turncue, name) for name in turncue.__all__)


def test_importing_turncue_loads_nothing_heavy():
    subprocess.run(
        [sys.executable, "-c", "import sys, turncue; assert 'numpy' not in sys.modules"], check=True
    )


def test_audio_as_a_wav_reader_gives_it_is_brought_to_full_scale():
    wave = np.sin(np.arange(1600) / 5) / 4
    for whole in (np.int16, np.int32):
        counts = (wave * -float(np.iinfo(whole).min)).astype(whole)
        stream = turncue.recording_of(counts, kind="audio", rate_hz=16_000).stream("audio")
        assert np.allclose(stream.read().values[:, 0], wave, atol=1e-4)
    with pytest.raises(turncue.InputError, match="full scale"):
        turncue.recording_of(wave * 32768, kind="audio", rate_hz=16_000)


@pytest.mark.parametrize("values", [["x", "y"], [[1, 2], [3]]])
def test_what_is_no_array_of_numbers_is_bad_input(values):
    with pytest.raises(turncue.InputError, match="finite values"):
        turncue.recording_of(values, kind="eda", rate_hz=4)


@pytest.mark.parametrize("option", ["--events", "--elan"])
def test_a_private_output_stays_private_when_it_is_written_again(recorded, tmp_path, option):
    (path := tmp_path / "private").touch(0o600)
    run("convert", recorded.folder, option, path)
    assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600
