import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import turncue as library
from edge.inference.imported import interpreter_of
from edge.inference.model import Model
from simulator.conversation import generate
from simulator.corpus import write_corpus
from tests.edge.utterances.tiny import _OPS, Graph, flatbuffers, schema
from tests.edge.wired import Wired
from training.metrics.ranking import roc_auc
from turncue_base.errors import InputError

SAMPLES = 50


def shaking(path, shape, *, gain=1.0, int8=False, signs=(-1, 1), softmax=True, fixed_batch=None, first=False):
    """How much acceleration changes from sample to sample, as a model from another tool would be saved."""
    graph, batch = Graph(), fixed_batch or 1
    source = tensor = graph.tensor(shape, scale=0.012 * gain if int8 else None)
    if int8:
        tensor = graph.apply(_OPS.DEQUANTIZE, [source], shape)
    if fixed_batch:
        flat = [batch, 3 * SAMPLES]
        tensor = graph.apply(_OPS.RESHAPE, [tensor, graph.tensor([2], np.array(flat, np.int32))], flat)
    steps = np.diff(np.eye(3 * SAMPLES).reshape(SAMPLES, 3, -1), axis=0).reshape(-1, 3 * SAMPLES) / gain
    if first:
        steps = steps.reshape(-1, SAMPLES, 3).swapaxes(1, 2).reshape(len(steps), -1)
    sizes = graph.apply(_OPS.ABS, [graph.dense(tensor, steps, np.zeros(len(steps)))], [batch, len(steps)])
    output = graph.dense(sizes, np.outer(signs, np.full(len(steps), 0.5)), np.multiply(signs, -0.5))
    if softmax:
        options = schema.SoftmaxOptionsT()
        options.beta = 1.0
        output = graph.apply(_OPS.SOFTMAX, [output], [batch, len(signs)], options)
    return saved(path, graph, [source], output)


def saved(path, graph, inputs, output):
    graph.graph.inputs, graph.graph.outputs = inputs, [output]
    builder = flatbuffers.Builder()
    builder.Finish(graph.model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


@pytest.fixture(scope="module")
def others():
    talk = generate(2, 120, seed=9)
    talk.streams = [stream for stream in talk.streams if stream.signal.kind in ("accel", "voice")]
    return talk


def scores_alone(path, talk):
    """Of the plainest model, through LiteRT and nothing else, for a window that ends at each sample."""
    interpreter, scores = interpreter_of(path.read_bytes()), []
    for window in sliding_window_view(talk.stream("accel", "p01").read().values, SAMPLES, axis=0):
        interpreter.set_tensor(0, window.T[None].copy())
        interpreter.invoke()
        scores.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0, 1])
    return np.array(scores)


FORMS = {
    "keras": ([1, SAMPLES, 3], {}, "g"),
    "flat, in m/s2": ([1, 3 * SAMPLES], {"gain": 9.80665}, "m/s²"),
    "an image of one colour": ([1, SAMPLES, 3, 1], {}, "g"),
    "channels first": ([1, 3, SAMPLES], {"first": True}, "g"),
    "a fixed batch": ([8, SAMPLES, 3], {"fixed_batch": 8}, "g"),
    "a fixed batch of one": ([1, SAMPLES, 3], {"fixed_batch": 1}, "g"),
    "no batch": ([SAMPLES, 3], {}, "g"),
    "one logit": ([1, SAMPLES, 3], {"signs": [1], "softmax": False}, "g"),
    "one logit, of silence": ([1, SAMPLES, 3], {"signs": [-1], "softmax": False}, "g"),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_imported_model_ranks_windows_as_it_does_alone(form, turncue, manifest, others, tmp_path):
    shape, options, unit = FORMS[form]
    foreign, imported = shaking(tmp_path / "in.tflite", shape, **options), tmp_path / "out.tflite"
    said = turncue("import", "speaking", foreign, manifest, "--input", f"accel:25:{unit}", "-o", imported)
    assert "2 s of accel" in said and ("takes output 1" in said) == ("signs" not in options)
    time_s, probability = library.replay(others, imported).scores["p01", "speaking"]
    alone = scores_alone(shaking(tmp_path / "plain.tflite", [1, SAMPLES, 3]), others)
    alone = alone[np.rint(time_s * 25).astype(int) - SAMPLES + 1]
    truth = others.stream("voice", "p01").read().values[np.rint(time_s * 100).astype(int), 0] > 0
    assert roc_auc(truth, probability) == pytest.approx(roc_auc(truth, alone), abs=1e-3)
    assert (
        roc_auc(truth, alone) > 0.7
        and np.corrcoef(probability.argsort().argsort(), alone.argsort().argsort())[0, 1] > 0.999
    )


def test_an_int8_import_runs_in_the_hub_and_evaluates_like_any_model(turncue, manifest, others, tmp_path):
    foreign, imported = shaking(tmp_path / "in.tflite", [1, 3 * SAMPLES], int8=True), tmp_path / "out.tflite"
    turncue("import", "speaking", foreign, manifest, "--input", "accel:25:g", "-o", imported)
    model = Model.load(imported)
    figures = json.loads(turncue("evaluate", imported, manifest, "--json", "--include-seen"))
    assert figures["auc"] == pytest.approx(model.card.quality["auc"], abs=1e-3) and figures["auc"] > 0.6
    assert figures["calibration_error"] < 0.08 and figures["recall"] > 0.3
    with pytest.raises(InputError, match="trained or tuned on all"):
        turncue("evaluate", imported, manifest)
    moving = generate(2, 40, seed=9)
    moving.streams = [stream for stream in moving.streams if stream.signal.kind == "accel"]
    hub = Wired(moving, {0: ("ann", "a"), 1: ("bo", "a")}, [model]).run(40).finish()
    assert {(event.label, event.model) for event in hub.events} == {
        ("speaking", model.name),
        ("not_speaking", model.name),
    }


def test_class_picks_the_output_and_is_never_turned_round(turncue, manifest, tmp_path, caplog):
    line = [
        "import",
        "speaking",
        shaking(tmp_path / "in.tflite", [1, SAMPLES, 3]),
        manifest,
        "--input=accel:25:g",
    ]
    assert "takes output 0" in turncue(*line, "--class=0", "-o", tmp_path / "out.tflite")
    assert "no better than chance" in caplog.text
    with pytest.raises(InputError, match="--class is from 0 to 1"):
        turncue(*line, "--class=2", "-o", tmp_path / "out.tflite")


@pytest.mark.parametrize("shape", [[1, 49, 40], [1, 96, 96, 3], [1, 100], [1, 50, 6], [1, 3], [1, 33]])
def test_a_model_that_reads_no_raw_window_is_refused_with_its_shapes(shape, turncue, manifest, tmp_path):
    graph = Graph()
    source = graph.tensor(shape)
    foreign = saved(
        tmp_path / "in.tflite", graph, [source], graph.dense(source, np.zeros((2, np.prod(shape))), [0, 0])
    )
    with pytest.raises(InputError, match="raw samples") as refusal:
        turncue(
            "import", "speaking", foreign, manifest, "--input", "accel:25:g", "-o", tmp_path / "out.tflite"
        )
    assert f"takes float32 {shape}, and gives float32 [1, 2]" in str(refusal.value)
    assert not (tmp_path / "out.tflite").exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [("accel", "KIND:RATE:UNIT"), ("accel:0:g", "KIND:RATE:UNIT"), ("eeg:25:uV", "model reads eeg"),
     ("accel:25:counts", "model takes counts"), ("accel:100:g", "needs 100 Hz")],
)  # fmt: skip
def test_an_input_that_the_files_cannot_give_is_refused(given, cause, turncue, manifest, tmp_path):
    foreign = shaking(tmp_path / "in.tflite", [1, SAMPLES, 3])
    with pytest.raises(InputError, match=cause):
        turncue("import", "speaking", foreign, manifest, "--input", given, "-o", tmp_path / "out.tflite")


def test_an_import_never_replaces_its_source(turncue, manifest, tmp_path):
    foreign = shaking(tmp_path / "in.tflite", [1, SAMPLES, 3])
    with pytest.raises(InputError, match="it exists"):
        turncue("import", "speaking", foreign, manifest, "--input", "accel:25:g", "-o", foreign)


def test_a_model_whose_output_levels_off_still_switches_on(turncue, manifest, tmp_path):
    graph = Graph()
    source = graph.tensor([1, 3 * SAMPLES])
    steps = np.diff(np.eye(3 * SAMPLES).reshape(SAMPLES, 3, -1), axis=0).reshape(-1, 3 * SAMPLES)
    sizes = graph.apply(_OPS.ABS, [graph.dense(source, steps, np.zeros(len(steps)))], [1, len(steps)])
    stillness = graph.apply(_OPS.RELU, [graph.dense(sizes, np.full((1, len(steps)), -1), [0.9])], [1, 1])
    output = graph.apply(_OPS.LOGISTIC, [graph.dense(stillness, [[-200]], [-0.5])], [1, 1])
    foreign, imported = saved(tmp_path / "in.tflite", graph, [source], output), tmp_path / "out.tflite"
    turncue("import", "speaking", foreign, manifest, "--input", "accel:25:g", "-o", imported)
    figures = json.loads(turncue("evaluate", imported, manifest, "--json", "--include-seen"))
    assert figures["recall"] > 0.6 and figures["recall"] - figures["false_positive_rate"] > 0.1


def test_a_model_of_features_is_refused_though_posture_predicts_the_labels(turncue, tmp_path):
    rows, rng = ["path,wearer,label,rate_hz,unit"], np.random.default_rng(0)
    for speaks in (0, 1):
        values = rng.normal([0.2 * speaks, 0, 1], 0.01, (250, 3))
        np.savetxt(tmp_path / f"{speaks}.csv", values, delimiter=",", header="ax,ay,az", comments="")
        rows.append(f"{speaks}.csv,ann,{speaks},25,g")
    (manifest := tmp_path / "m.csv").write_text("\n".join(rows))
    graph = Graph()
    source = graph.tensor([1, 39])
    foreign = saved(tmp_path / "in.tflite", graph, [source], graph.dense(source, np.ones((1, 39)), [0]))
    line = ["import", "speaking", foreign, manifest, "--input=accel:25:g", "-o", tmp_path / "out.tflite"]
    with pytest.raises(InputError, match="tilt alone"):
        turncue(*line)
    assert "AUC 1.000" in turncue(*line, "--class=0")


@pytest.mark.parametrize(("batch", "cause"), [(1, "not a number for 100%"), (8, "a row for each window")])
def test_outputs_that_score_no_window_are_refused(batch, cause, turncue, manifest, tmp_path):
    graph = Graph()
    source = graph.tensor([batch, 3 * SAMPLES])
    output = graph.apply(_OPS.LOG, [graph.tensor([1], np.array([-1], np.float32))], [1])
    foreign = saved(tmp_path / "in.tflite", graph, [source], output)
    with pytest.raises(InputError, match=cause):
        turncue("import", "speaking", foreign, manifest, "--input=accel:25:g", "-o", tmp_path / "out.tflite")


def test_a_graph_that_mixes_a_batch_is_fed_one_window_at_a_time(turncue, manifest, tmp_path):
    graph = Graph()
    source = graph.tensor([1, 3 * SAMPLES])
    options, axes = schema.ReducerOptionsT(), graph.tensor([2], np.array([0, 1], np.int32))
    options.keepDims = True
    size = graph.apply(_OPS.MEAN, [graph.apply(_OPS.ABS, [source], [1, 3 * SAMPLES]), axes], [1, 1], options)
    parts = [graph.dense(source, np.zeros((1, 3 * SAMPLES)), [0]), graph.dense(size, [[200]], [0])]
    output = graph.apply(_OPS.LOGISTIC, [graph.apply(_OPS.ADD, parts, [1, 1], schema.AddOptionsT())], [1, 1])
    foreign, imported = saved(tmp_path / "in.tflite", graph, [source], output), tmp_path / "out.tflite"
    turncue("import", "speaking", foreign, manifest, "--input=accel:25:g", "-o", imported)
    assert Model.load(imported).card.imported.batch == 1


def test_a_model_that_does_not_predict_the_labels_is_imported_and_said_to_be_weak(
    turncue, manifest, tmp_path, caplog
):
    foreign = shaking(tmp_path / "in.tflite", [1, SAMPLES, 3], signs=(0, 0))
    turncue("import", "speaking", foreign, manifest, "--input=accel:25:g", "-o", tmp_path / "out.tflite")
    assert "no better than chance" in caplog.text
    assert Model.load(tmp_path / "out.tflite").card.quality["auc"] == 0.5


def test_a_flat_model_of_six_axes_does_not_pass_for_a_longer_window_of_three(turncue, tmp_path):
    manifest = write_corpus(tmp_path / "corpus", 3, 2, 5, kinds=["accel", "gyro"])
    graph, values = Graph(), 6 * SAMPLES
    source = graph.tensor([1, values])
    # The gyroscope's change, in deg/s, from sample to sample. Read as three axes, it still predicts a little.
    steps = np.diff(np.eye(values).reshape(SAMPLES, 6, -1)[:, 3:], axis=0).reshape(-1, values)
    sizes = graph.apply(_OPS.ABS, [graph.dense(source, steps, np.zeros(len(steps)))], [1, len(steps)])
    six = saved(tmp_path / "six.tflite", graph, [source], graph.dense(sizes, np.ones((1, len(steps))), [0]))
    line = [manifest, "--input=accel:25:g", "-o", tmp_path / "out.tflite"]
    with pytest.raises(InputError, match="50 samples of acceleration and a gyroscope"):
        turncue("import", "speaking", six, *line)
    three = shaking(tmp_path / "three.tflite", [1, 3 * SAMPLES])
    assert "2 s of accel" in turncue("import", "speaking", three, *line)
