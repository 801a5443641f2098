import json
import re
import socket
import time
from contextlib import ExitStack

import pytest

from edge.doctor import machine
from simulator.badges import VirtualBadges
from simulator.hub_config import config_text
from tests.edge.live import hub_for, running, turncue
from turncue.commands.doctor import _findings

PAGE = "[page]\nport = 0\n"


@pytest.fixture(autouse=True)
def _no_system_bus(monkeypatch, tmp_path):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    monkeypatch.setattr("simulator.badges.START_ANYWAY_AFTER_S", 0.1)


@pytest.fixture
def playing():
    with ExitStack() as stack:

        def start(badges, **options):
            fleet = stack.enter_context(VirtualBadges.generated(badges, **options))
            stack.enter_context(running(fleet))
            return fleet.tables()

        yield start


@pytest.fixture
def config(tmp_path):
    def write(tables, models=(), broker=None, more=PAGE):
        (tmp_path / "hub.toml").write_text(f"{config_text(tables, models, broker, 'room')}\n{more}")
        return tmp_path / "hub.toml"

    return write


def lines(path, seconds):
    return "\n".join("{} {}: {}".format(*finding) for finding in _findings(path, seconds))


def test_a_sound_set_up_passes_and_is_left_as_it_was(playing, config, mosquitto, tmp_path):
    path = config(
        playing(2), ["speaking-demo", "intention-demo"], mosquitto.url, f'{PAGE}[record]\ndir = "a/b"'
    )
    result = turncue("doctor", path, "--json", "--seconds", 60)
    found = {one["subject"].partition(" on ")[0]: one for one in json.loads(result.stdout)}
    assert (result.returncode, result.stderr) == (0, "")
    assert {"broker", "p01", "p02", "page", "disk", "clock", "capacity"} < found.keys()
    assert "accel at 25 Hz" in found["p01"]["text"] and "hours" in found["disk"]["text"]
    assert "fits 2 of the 2" in found["model intention-demo"]["text"]
    assert re.match(r"about \d+ badges like these", found["capacity"]["text"])
    assert list(tmp_path.iterdir()) == [path]


def test_every_fault_is_named_in_one_go(config, tmp_path):
    (tmp_path / "file").write_text("not long enough")
    (tmp_path / "file").chmod(0o644)
    tables = [
        {"wearer": "anna\x1b[2J", "serial": str(tmp_path / "gone")},
        {"wearer": "bob", "serial": str(tmp_path / "file")},
        {"wearer": "cleo", "ble": "C2:00:00:00:00:01"},
    ]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broker = f"mqtt://127.0.0.1:{closed.getsockname()[1]}"
        more = f'{PAGE}token_file = "file"\n[record]\ndir = "file/below"'
        path = config(
            tables, ["speaking-demo", "speaking-demo"], broker, f'{more}\n[[model]]\npath = "lost.tflite"'
        )
        result = turncue("doctor", path, "--seconds", 1.5)
    assert (result.returncode, result.stderr) == (1, "") and "\x1b" not in result.stdout
    causes = ("cannot be reached", "no such port", "not a serial port", "no D-Bus answers", "same task")
    for cause in (*causes, "no such model", "16 characters", "chmod o-r", "may write to", "Faults: 8."):
        assert cause in result.stdout


def test_a_model_is_tried_on_what_the_badges_really_send(playing, config):
    found = lines(config(playing(1, kinds=["voice"]), ["speaking-demo"]), 60)
    assert re.search(r"fault models: .*reads accel, but there is only voice", found)


def test_ble_badges_are_heard_unless_a_hub_has_them_and_then_they_are_left_alone(
    playing, config, mosquitto, program
):
    program("dbus-daemon")
    tables = playing(1, ble=True)
    path = config(tables, broker=mosquitto.url)
    assert re.search(r"ok p01 on .*accel", lines(path, 60))
    hub = hub_for(tables, mosquitto.url)
    with running(hub):
        while not hub.ingest.health.heard_since(0).all():
            time.sleep(0.05)
        found = turncue("doctor", path).stdout
    assert "left alone" in found


def test_a_clock_from_before_the_installation_is_a_fault(monkeypatch):
    monkeypatch.setattr(machine.time, "time", lambda: 0.0)
    (finding,) = machine.check_clock()
    assert finding.level == "fault" and "1970" in finding.text
