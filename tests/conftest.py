import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def missing(what):
    """In CI everything is installed, so a skip there would hide a test."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not here")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("../shared/data")
    return folder


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(name)

    return find


class Mosquitto:
    def __init__(self, executable, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        config = folder / "mosquitto.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.command = [executable, "-c", str(config)]

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        for _ in range(500):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        raise TimeoutError("Mosquitto did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def mosquitto(program, tmp_path):
    broker = Mosquitto(program("mosquitto"), tmp_path)
    broker.start()
    yield broker
    broker.stop()
