"""The command line: its table of commands, and how a failure reaches the user."""

import logging
import os
import sys
from typing import NoReturn

import typer

from firmware_protocol.errors import InputError

from .commands import (
    conform,
    convert,
    demo,
    doctor,
    enrol,
    erase,
    evaluate,
    export,
    inspect,
    plot,
    raters,
    replay,
    run,
    scan,
    simulate,
    sniff,
    study,
    train,
    tune,
    watch,
)
from .terminal import printable

BAD_INPUT = 2
_EXTRA_OF = {"matplotlib": "plot"} | dict.fromkeys(
    (
        "tensorflow",
        "keras",
        "sklearn",
        "scipy",
        "onnx",
        "onnxruntime",
        "tf2onnx",
        "huggingface_hub",
        "safetensors",
    ),
    "train",
)

app = typer.Typer(
    help="Who is speaking, and who is about to, from the badges that people wear.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    run.run,
    doctor.doctor,
    watch.watch,
    scan.scan,
    simulate.simulate,
    replay.replay,
    inspect.inspect,
    convert.convert,
    plot.plot,
    erase.erase,
    enrol.enrol,
    raters.raters,
    train.train,
    export.export,
    evaluate.evaluate,
    sniff.sniff,
    conform.conform,
    tune.tune,
):
    app.command()(command)
app.add_typer(study.study, name="study")


class _PlainText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    # The matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainText())
    for package in ("recordings", "edge", "simulator", "training", "export", "turncue"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [handler], False
    try:
        app(prog_name="turncue")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}. Check the path." if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF.get((error.name or "").partition(".")[0])
        if not extra:
            raise
        _fail(f"This needs {error.name}. In the checkout, run `make setup` or pip install '.[{extra}]'")


def _fail(message: str) -> NoReturn:
    print(f"turncue: {printable(message)}", file=sys.stderr)
    sys.exit(BAD_INPUT)
