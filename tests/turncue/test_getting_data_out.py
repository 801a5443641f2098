import csv
import json
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import turncue
from recordings.recording import stream_of
from recordings.signal_files import write_signals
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
    assert set(turncue.open_recording(out / "manifest.csv").wearers) == set(ODD_NAMES)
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


def test_the_examples_in_the_manual_run(recorded, mosquitto, monkeypatch):
    def on_our_broker(_url, subscribe=turncue.subscribe, **options):
        return subscribe(mosquitto.url, seconds=0.1, **options)

    monkeypatch.setattr(turncue, "subscribe", on_our_broker)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    monkeypatch.chdir(recorded.folder.parent)
    names = {"microphone_blocks": lambda: np.zeros((40, 800, 2), np.float32)}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["values"].shape == (1000, 3) and names["look_at"] in ("ann", "bob")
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


def test_all_that_comes_of_a_recording_is_as_private_as_it_is(recorded, tmp_path):
    out = tmp_path / "out"
    run("convert", recorded.folder, "--signals", out, "--events", out / "e.csv", "--elan", out / "e.eaf")
    run("plot", recorded.folder, "-o", out / "plot.png")
    run("replay", recorded.folder, "--model=speaking-demo", "--scores", out / "s", "--events", out / "e")
    assert {path.stat().st_mode & 0o077 for path in (out, *out.iterdir())} == {0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_nothing(recorded, tmp_path, number):
    command = [
        sys.executable,
        "-m",
        "turncue",
        "replay",
        recorded.folder,
        "--model=speaking-demo",
        "--speed=1",
    ]
    with subprocess.Popen([*command, "--events", tmp_path / "out" / "events"]) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("out/.*")):
            time.sleep(0.05)
        process.send_signal(number)
    assert process.returncode and not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize("pace", [0.97, 1.03])
def test_converted_signals_keep_the_times_of_a_badge_whose_clock_is_off(tmp_path, pace):
    index = np.delete(np.arange(15_000), slice(9000, 9100))
    time_s = 3 + index / 25 / pace + np.random.default_rng(0).uniform(0, 0.01, 3000)[index // 5]
    block = turncue.Block(index, time_s, np.ones((len(index), 3), np.float32))
    stream = turncue.Stream(turncue.Signal("accel", ("x", "y", "z"), "g", 25), "ann", lambda: iter([block]))
    once = turncue.recording_of([70], kind="heart_rate", rate_hz=1, wearer="ann").streams
    write_signals([turncue.Recording("talk", [stream, *once])], tmp_path / "out")
    again = turncue.open_recording(tmp_path / "out/manifest.csv").stream("accel")
    assert again.signal == stream.signal and np.allclose(again.read().time_s, time_s, rtol=0, atol=1e-5)
    assert np.count_nonzero(np.diff(again.read().index) > 1) == 1


def test_converted_heart_beats_keep_their_uneven_times(tmp_path):
    intervals_s = np.random.default_rng(0).uniform(0.5, 1.3, (900, 1)).astype(np.float32)
    block = turncue.Block(np.arange(900), intervals_s.cumsum(dtype=float), intervals_s)
    stream = turncue.Stream(turncue.Signal("rr_interval", ("rr",), "s", 1), "ann", lambda: iter([block]))
    write_signals([turncue.Recording("talk", [stream])], tmp_path / "out")
    [again] = turncue.open_recording(tmp_path / "out/manifest.csv").streams
    assert np.allclose(again.read().time_s, block.time_s, rtol=0, atol=1e-5)


def test_a_row_or_a_replay_names_one_run_of_several(recorded, record, tmp_path):
    record(recorded.folder, ["anna", "dora"], seconds=6)
    short = min(turncue.open_recordings(recorded.folder), key=lambda one: len(one.wearers))
    name, manifest = short.name.partition("#")[2], tmp_path / "list.csv"
    manifest.write_text("path,wearer,label\nrecordings,anna,speaking\n")
    with pytest.raises(turncue.InputError, match=f"2 runs.*`label`.*{name}"):
        turncue.open_recordings(manifest)
    manifest.write_text(
        f"path,wearer,label,recording\nrecordings,anna,speaking,{name}\nrecordings,bob,quiet,\n"
    )
    anna, bob = turncue.open_recordings(manifest)
    assert [len(one.stream("accel").read().index) for one in (anna, bob)] == [150, 1000]
    lines = run("replay", recorded.folder, "--model=speaking-demo", "--recording", name).splitlines()
    assert {json.loads(line)["wearer"] for line in lines} == {"anna", "dora"}


def test_python_replays_a_list_of_inputs_in_turn(recorded):
    first, second = (turncue.replay(path, *recorded.MODELS) for path in recorded.segments[:2])
    both = turncue.replay(
        [recorded.segments[0], turncue.open_recording(recorded.segments[1])], recorded.MODELS
    )
    assert both.events == first.events + second.events != []
    assert [one.events for one in both.by_recording.values()] == [first.events, second.events]
    times_s = [one.scores["bob", "speaking"].time_s for one in (both, first, second)]
    assert np.array_equal(times_s[0], np.concatenate(times_s[1:]))
    with pytest.raises(turncue.InputError, match="recording_of"):
        turncue.replay([0.1, 0.2])


def test_a_badge_that_does_not_fit_is_left_out_of_a_rooms_replay(recorded, caplog):
    good = recorded.talk.stream("accel", "anna")
    counts = replace(good, wearer="raw", signal=msgspec.structs.replace(good.signal, unit="counts"))
    dead = stream_of(good.signal, "dead", np.zeros((1000, 3)), simulated=True)
    alone, room = (
        turncue.replay(turncue.Recording("room", streams), "speaking-demo")
        for streams in ([good], [counts, dead, good])
    )
    assert room.events == alone.events != [] and "'raw'" in caplog.text and "'dead'" in caplog.text
    with pytest.raises(turncue.InputError, match="gravity"):
        turncue.replay(turncue.Recording("room", [dead, replace(dead, wearer="too")]), "speaking-demo")


@pytest.mark.parametrize(
    "command",
    [
        "inspect HUB --rate=25",
        "inspect HUB --columns=x",
        "inspect speaking-demo --unit=g",
        "inspect a.wav --rate=8000",
        "inspect a.wav --unit=g",
        "inspect a.rttm --kind=accel",
        "inspect a.rttm --columns=1",
        "inspect a.rttm --unit=ms",
        "replay HUB --model=speaking-demo --kind=accel",
        "replay HUB HUB --model=speaking-demo --recording=1",
        "plot HUB -o a.png --unit=g",
        "convert HUB --signals=out --model=speaking-demo",
        "convert HUB --events=e.csv --video=a.mp4",
        "convert HUB --events=e.csv --video-start=0",
        "simulate --rate=25",
        "simulate --task=addressee",
        "simulate HUB --cue-strength=0",
        "simulate --write-corpus=out --driver=lines",
        "sniff 00:11:22:33:44:55 --simulator-bus=none --baud=9600",
    ],
)
def test_an_option_that_would_be_ignored_is_refused(recorded, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    soundfile.write("a.wav", np.zeros(1600), 16_000)
    Path("a.rttm").write_text("SPEAKER a 1 0.5 1.0 <NA> <NA> ann <NA> <NA>\n")
    with pytest.raises(turncue.InputError, match=command.split()[-1].partition("=")[0] + " "):
        run(*command.replace("HUB", recorded.folder.name).split())


@pytest.mark.parametrize(
    "content", ["start,end\n1200,4350\n", "1200\t4350\tnod\n", '[{"start": 1200, "end": 4350}]']
)
def test_bare_label_times_take_a_unit(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    assert '"end_s": 4.35' in run("inspect", tmp_path / "a.txt", "--unit=ms", "--json")


def test_an_option_need_bear_on_only_one_input(recorded, tmp_path):
    (tmp_path / "bare.csv").write_text("# simulated\nx,y,z\n" + "0.1,9.8,0.2\n" * 200)
    run("replay", recorded.folder, tmp_path / "bare.csv", "--model=speaking-demo", "--rate=50", "--unit=m/s2")


def test_a_plot_shows_who_holds_the_floor_and_who_is_likely_next(tmp_path):
    line = "SPEAKER m 1 {} 4 <NA> <NA> {} <NA> <NA>\n"
    (tmp_path / "m.rttm").write_text("".join(line.format(5 * n, "ab"[n % 2]) for n in range(20)))
    run("plot", tmp_path / "m.rttm", "-o", tmp_path / "a.svg", "--model=intention-timing")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()}
    assert {"floor score", "holds the floor", "yields", "likely next"} <= texts


def test_a_sensor_that_never_read_anything_is_not_converted(tmp_path):
    (tmp_path / "strap.csv").write_text("time_s,hr\n0,0\n1,0\n2,0\n")
    with pytest.raises(turncue.InputError, match="holds no signal"):
        write_signals(turncue.open_recordings(tmp_path / "strap.csv"), tmp_path / "out")


@pytest.mark.parametrize("bits", [16, 24])
def test_narrower_audio_in_int32_is_refused_and_not_heard_as_silence(bits, tmp_path):
    counts = (np.sin(np.arange(64_000) / 5) * 2 ** (bits - 2)).astype(np.int32)
    soundfile.write(tmp_path / "a.wav", counts, 16_000, "PCM_32")
    live = turncue.Live()
    live.add("ann", kind="audio", rate_hz=16_000)
    for read in (
        lambda: turncue.recording_of(counts, kind="audio", rate_hz=16_000),
        lambda: turncue.open_recording(tmp_path / "a.wav"),
        lambda: [live.push("ann", piece) for piece in np.split(counts, 200)],
    ):
        with pytest.raises(turncue.InputError, match="16- or 24-bit"):
            read()


def test_quiet_audio_at_the_full_scale_of_int32_keeps_its_level(tmp_path):
    hum = (np.sin(np.arange(64_000) / 5) * 2**20).astype(np.int32)
    # A 24-bit sound card leaves the lowest byte empty, and one loud moment shows the range too.
    for counts in (hum & ~0xFF, np.r_[hum[:16_000], np.int32(2**28), hum[1:]], 0 * hum):
        soundfile.write(tmp_path / "a.wav", counts, 16_000, "PCM_32")
        given = turncue.recording_of(counts, kind="audio", rate_hz=16_000)
        for recording in (given, turncue.open_recording(tmp_path / "a.wav")):
            assert np.array_equal(recording.stream("audio").read().values[:, 0], counts / 2**31)
        with turncue.Live() as live:
            live.add("ann", kind="audio", rate_hz=16_000)
            for piece in np.split(counts, 200):
                live.push("ann", piece)


def test_inspect_tells_of_a_loss_once(recorded, caplog):
    recorded.segments[1].unlink()
    assert run("inspect", recorded.folder).count("lost from") == 1 and "lost from" not in caplog.text
    (manifest := recorded.folder.parent / "list.csv").write_text("path\nrecordings\n")
    assert (run("inspect", manifest) + caplog.text).count("lost from") == 1
