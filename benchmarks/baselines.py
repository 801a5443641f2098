"""What the usual libraries take for the heart of a command's job. Each runs in a process of its own."""

import csv
import json
from pathlib import Path

HUB_IMPORTS = "import numpy, ai_edge_litert.interpreter, paho.mqtt.client, serial, msgspec"
HOPS_PER_S = 10
_WINDOWS_AT_ONCE = 256


def _listed(manifest: str) -> list[Path]:
    with Path(manifest).open() as file:
        return list(dict.fromkeys(Path(manifest).parent / row["path"] for row in csv.DictReader(file)))


def read(path: str) -> list:
    """A manifest's tables with pandas, or a folder's messages with the MCAP library."""
    if Path(path).is_dir():
        import msgspec
        from mcap.reader import make_reader

        for segment in Path(path).iterdir():
            with segment.open("rb") as file:
                for _, channel, message in make_reader(file).iter_messages(log_time_order=False):
                    getattr(msgspec, channel.message_encoding).decode(message.data)
        return []
    import pandas as pd

    return [pd.read_csv(file, comment="#") for file in _listed(path) if file.suffix == ".csv"]


def read_and_write(manifest: str, output: str) -> None:
    for table in read(manifest):
        table.to_csv(output, index=False)


def read_and_plot(manifest: str, output: str) -> None:
    from matplotlib.figure import Figure

    tables, figure = read(manifest), Figure()
    for axes, table in zip(figure.subplots(len(tables)), tables, strict=True):
        axes.plot(table.iloc[:, 0], table.iloc[:, 1:])
    figure.savefig(output)


def read_and_invoke(path: str, wearer_s: int, *models: str) -> None:
    read(path)
    invoke(wearer_s, *models)


def invoke(wearer_s: int, *models: str) -> None:
    """Each model on every hop's window, in batches. No front end fills them, and nothing is decided."""
    from ai_edge_litert.interpreter import Interpreter

    for model in models:
        interpreter = Interpreter(model, num_threads=1)
        for tensor in interpreter.get_input_details():
            interpreter.resize_tensor_input(tensor["index"], [_WINDOWS_AT_ONCE, *tensor["shape"][1:]])
        interpreter.allocate_tensors()
        for _ in range(wearer_s * HOPS_PER_S // _WINDOWS_AT_ONCE):
            interpreter.invoke()


def copy_segments(folder: str, output: str) -> None:
    from mcap.reader import make_reader
    from mcap.writer import Writer

    for segment in Path(folder).iterdir():
        with segment.open("rb") as old, Path(output).open("wb") as new:
            writer = Writer(new)
            writer.start()
            channel = writer.register_channel("all", "", 0)
            for *_, message in make_reader(old).iter_messages(log_time_order=False):
                writer.add_message(channel, message.log_time, message.data, message.publish_time)
            writer.finish()


def _network(run: str):
    """And random inputs for it, of a given number."""
    import keras
    import numpy as np

    import training.utterances.whisper.layer  # noqa: F401  (it registers itself with Keras)

    network, rng = keras.saving.load_model(f"{run}/network.keras"), np.random.default_rng(0)
    shapes = [[size or 100 for size in tensor.shape[1:]] for tensor in network.inputs]
    return network, lambda count: [rng.random((count, *shape), np.float32) for shape in shapes]


def keras_fit(run: str, seconds: int) -> None:
    """The run's network, for one epoch on as many ready-made windows as its recipe may make."""
    import keras

    from training.windows.recipes import RECIPES

    card = json.loads(Path(run, "card.json").read_text())
    recipe, hops = RECIPES[card["recipe"]], len(card["training"]["wearers"]) * seconds * HOPS_PER_S
    network, inputs = _network(run)
    windows = inputs(count := min(hops * recipe.passes, recipe.most_examples))
    network.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True), steps_per_execution=32)
    targets = windows[0].reshape(count, -1)[:, : network.output_shape[-1]] > 0.5
    network.fit(windows, targets, recipe.batch_size, verbose=0)


def convert(run: str, activations: bool) -> None:
    """To int8 weights, and perhaps activations, with no check of the result."""
    import tensorflow as tf

    network, inputs = _network(run)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if activations:
        names = [tensor.name for tensor in network.inputs]
        converter.representative_dataset = lambda: (
            dict(zip(names, inputs(1), strict=True)) for _ in range(100)
        )
    converter.convert()


def egemaps(manifest: str, fit: bool) -> None:
    """The usual baseline for speech: openSMILE's eGeMAPS of each sound file, and a linear model."""
    import numpy as np
    import opensmile
    from sklearn.linear_model import LogisticRegression

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02)
    sounds = [path for path in _listed(manifest) if path.suffix in (".wav", ".flac")]
    features = np.concatenate([smile.process_file(str(path)) for path in sounds])
    if fit:
        LogisticRegression().fit(np.nan_to_num(features), np.arange(len(features)) % 2)


def read_voice_activity(folder: str) -> None:
    import turncue

    for stream in turncue.open_recording(folder).streams:
        if stream.signal.kind == "voice":
            for _ in stream.blocks():
                pass
