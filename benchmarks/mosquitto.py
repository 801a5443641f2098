"""A private Mosquitto on loopback, for benchmarks and tests."""

import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager


class Mosquitto:
    def __init__(self, executable=None):
        self._executable = executable or shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, config=None):
        """Without a `config` file, it listens on loopback and takes anyone."""
        options = ["-c", config] if config else ["-p", str(self.port)]
        self.process = subprocess.Popen([self._executable, *options], stderr=subprocess.DEVNULL)
        for _ in range(1000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        raise TimeoutError("Mosquitto did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def mosquitto(*settings):
    """Gives its URL. Each of `settings` is a line of its configuration."""
    broker = Mosquitto()
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as config:
        lines = f"listener {broker.port} 127.0.0.1", "allow_anonymous true", *settings
        print(*lines, sep="\n", file=config, flush=True)
        broker.start(config.name)
    try:
        yield broker.url
    finally:
        broker.stop()
