"""The system's Chromium, headless, and with none of its own traffic."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium(executable=None):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=executable or shutil.which("chromium"), args=FLAGS
        ) as browser,
    ):
        yield browser
