import numpy as np
import pytest

from edge.card import TurnRules
from edge.model import Model
from export.int8 import to_int8
from firmware_protocol.signals import AXES, Signal
from recordings.recording import Label, Part, Recording, stream_of
from recordings.voice import VOICE
from simulator.conversation import generate
from simulator.corpus import write_corpus
from training.corpus import Corpus
from training.train import draft_card, train


def corpus_of(*recordings, task="intention"):
    return Corpus.of("study.csv", list(recordings), task, TurnRules())


@pytest.fixture(scope="session")
def as_corpus():
    return corpus_of


@pytest.fixture(scope="session")
def scripted():
    """A recording in which everyone speaks as told. Acceleration, at 20 Hz, counts the samples."""

    def record(speech, seconds=60, wearers=("anna",), attempts=(), annotated=None):
        time_s = np.arange(seconds * 100) / 100
        voice = np.zeros(len(time_s))
        for start_s, end_s in speech:
            voice[round(start_s * 100) : round(end_s * 100)] = 1
        ramp = np.arange(seconds * 20)[:, None].repeat(3, axis=1)
        recording = Recording("talk")
        for wearer in wearers:
            recording.streams += [
                stream_of(VOICE, wearer, voice),
                stream_of(Signal("accel", AXES, "g", 20), wearer, ramp),
            ]
            recording.labels += [Label(wearer, *attempt, wearer) for attempt in attempts]
            recording.parts += [Part(wearer, *annotated, annotated=True)] if annotated else []
        return recording

    return record


@pytest.fixture(scope="session")
def talk():
    return corpus_of(generate(4, 300, seed=11)).in_memory({"voice", "accel", "breathing"})


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), people=3, minutes=4, seed=5)


@pytest.fixture(scope="session")
def fused():
    """From the least that training takes, three people, who talk long enough that any seed learns."""
    corpus = corpus_of(generate(3, 900, seed=5))
    run = train(corpus, draft_card(corpus, "intention", TurnRules()), epochs=3)
    return Model(to_int8(*run), run.card)


@pytest.fixture
def turncue(capsys):
    """Runs a command in this process, and gives what it printed."""
    from turncue.command_table import app

    def run(*arguments):
        app([str(argument) for argument in arguments], standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def small_whisper(tmp_path_factory):
    """A folder as Hugging Face writes one, with four narrow layers of random weights."""
    import json

    from safetensors.numpy import save_file

    rng, width, folder = np.random.default_rng(0), 32, tmp_path_factory.mktemp("small-whisper")
    shapes = {"conv1": (width, 80, 3), "conv2": (width, width, 3), "layer_norm": (width,)}
    for layer in range(4):
        own = {f"self_attn.{name}_proj": (width, width) for name in ("q", "k", "v", "out")}
        own |= {"fc1": (2 * width, width), "fc2": (width, 2 * width)}
        own |= {"self_attn_layer_norm": (width,), "final_layer_norm": (width,)}
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
    tensors = {"embed_positions.weight": rng.normal(0, 0.02, (1500, width))}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = rng.normal(
            len(shape) == 1, (0.1 if len(shape) == 1 else np.prod(shape[1:]) ** -0.5), shape
        )
        if "k_proj" not in name:
            tensors[f"{name}.bias"] = rng.normal(0, 0.05, shape[0])
    save_file(
        {f"model.encoder.{name}": array.astype(np.float32) for name, array in tensors.items()},
        folder / "model.safetensors",
    )
    sizes = {"d_model": width, "encoder_layers": 4, "encoder_attention_heads": 2}
    (folder / "config.json").write_text(
        json.dumps(sizes | {"num_mel_bins": 80, "max_source_positions": 1500})
    )
    return folder


@pytest.fixture(scope="session")
def hummed(tmp_path_factory):
    """Manifests of six people who hum syllables. Pitch gives the level, and a hiss is a block.

    Half of confidence.csv has no label.
    """
    import soundfile

    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("hummed")
    lines = {task: ["path,wearer,label"] for task in ("confidence", "stress", "disfluency")}
    for person, take, level in np.ndindex(6, 4, 3):
        time_s = np.arange(rng.integers(11_000, 14_000)) / 16_000
        pitch_hz = (110, 220, 440)[level] * rng.uniform(0.95, 1.05)
        voice = sum(np.sin(2 * np.pi * pitch_hz * harmonic * time_s) / harmonic for harmonic in range(1, 6))
        hiss = rng.normal(0, 0.5 if take % 2 else 0.01, len(time_s))
        name = f"p{person}-{take}-{level}.wav"
        soundfile.write(folder / name, 0.1 * (voice + hiss) * np.sin(2 * np.pi * 2 * time_s) ** 2, 16_000)
        for task, label in {
            "confidence": ("Low", "medium", "high")[level] if take < 2 else "",
            "stress": "high" if level == 2 else "low",
            "disfluency": "; ".join(["Block"] * (take % 2) + ["word repetition"] * (level == 0)) or "fluent",
        }.items():
            lines[task].append(f"{name},p{person},{label}")
    for task, own in lines.items():
        (folder / f"{task}.csv").write_text("\n".join(own) + "\n")
    return folder
