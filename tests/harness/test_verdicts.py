"""opdiff check gives each output one verdict, also where several results are right, and says what cures a failure."""

import shutil

import numpy as np
import onnx
import planted_bugs
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

RUNTIME = """
import numpy as np, onnx, planted_bugs
def right(model, feeds):
    return planted_bugs.real(model, feeds)
def edited(model, feeds, op, edit):
    for node in model.graph.node:
        if node.op_type == op and len(model.graph.node) > 1:
            edit(node)
    return right(model, feeds)
def biased(model, feeds):
    mean = onnx.helper.make_attribute("mean", 1.0)
    return edited(model, feeds, "RandomNormalLike", lambda node: node.attribute.append(mean))
def floors(model, feeds):
    return edited(model, feeds, "Ceil", lambda node: setattr(node, "op_type", "Floor"))
def coarse(model, feeds):
    return [each * np.float32(1.001) for each in right(model, feeds)]
def static(model, feeds):
    ops = [node.op_type for node in model.graph.node]
    if "Flatten" in ops and any(dim.dim_param for x in model.graph.input for dim in x.type.tensor_type.shape.dim):
        raise RuntimeError("cannot flatten a symbol")
    return [each + 1 for each in right(model, feeds)] if ops == ["Abs"] else right(model, feeds)
def deep(model, feeds):
    for node in model.graph.node if len(model.graph.node) >= 30 else ():
        if node.output[0] == "t20":
            node.op_type = "Softsign"
    return right(model, feeds)
"""
DURATIONS = """(float[600] x) => (float[1, n] y) <float zero = {0}, float one = {1}, int64[1] axes = {0}> {
    noise = RandomNormalLike(x)  size = Abs(noise)  whole = Ceil(size)  total = ReduceSum<keepdims = 0>(whole)
    ramp = Range(zero, total, one)  wave = Sin(ramp)  y = Unsqueeze(wave, axes) }"""
BUCKETS = """(float[4] x) => (float[4] y) <float[4] far = {0, 8, 16, 32}, float zero = {0}> {
    logs = Log(far)  whole = Cast<to = 7>(logs)  back = Cast<to = 1>(whole)
    near = Equal(far, zero)  bias = Where(near, zero, back)  y = Add(x, bias) }"""
TIED = """(float[2] x) => (float[2] y, int64[n, 3] kept)
    <float[1, 3, 4] boxes = {0, 0, 1, 2, 0, 0, 1, 3, 0, 3, 1, 5}, float[1, 1, 3] scores = {1, 1, 1},
     int64[1] most = {3}>
    { y = Neg(x) kept = NonMaxSuppression(boxes, scores, most) }"""
PICKING = """
import numpy as np, os, planted_bugs
def run(model, feeds):
    outputs = zip(model.graph.output, planted_bugs.real(model, feeds))
    picked = np.array([[0, 0, int(box)] for box in os.environ["PICKED"]])
    return [picked if value.name == "kept" else each for value, each in outputs]
"""
NEGATION = "(float[3] x) => (float[3] y) { y = Neg(x) }"


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    shutil.copy(planted_bugs.__file__, project.folder)
    (project.folder / "runtime.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)


def check(text, target, *more):
    if text:
        onnx.save(model(text), "m.onnx")
    target = target if target == "numpy" or ":" in target else f"runtime:{target}"
    return opdiff("check", "m.onnx", "--target", target, "--out", "out", "--reduce-time", "0.2s", *more)


def rows(project):
    return {each["output"]: each for each in project.report()["outputs"]}


@pytest.mark.parametrize(("target", "verdict"), [("right", "pass"), ("biased", "value"), ("floors", "value")])
def test_a_length_that_follows_from_random_numbers_is_judged(project, target, verdict):
    assert check(DURATIONS, target).returncode == (verdict != "pass")
    assert rows(project)["y"]["verdict"] == verdict


def test_an_open_element_that_is_masked_leaves_the_output_judged(project):
    assert check(BUCKETS, "right").returncode == 0
    assert rows(project)["y"]["verdict"] == "pass" and rows(project)["y"]["bound"] < 1e-4


@pytest.mark.parametrize(("picked", "verdict"), [("12", "pass"), ("20", "pass"), ("01", "value")])
def test_a_tie_may_be_broken_either_way_and_no_other(project, monkeypatch, picked, verdict):
    (project.folder / "picking.py").write_text(PICKING)
    monkeypatch.setenv("PICKED", picked)
    assert check(TIED, "picking:run").returncode == (verdict != "pass")
    assert rows(project)["kept"]["verdict"] == verdict


def test_an_output_without_a_verdict_is_not_green_until_the_user_gives_it(project):
    proto = model("(float[2, 2] x) => (float[2, 2] y) { y = other.Mystery(x) }")
    onnx.save(proto, "m.onnx")
    (project.folder / "mystery.py").write_text("def run(model, feeds):\n    return [feeds['x'] * 2]")
    np.save("x.npy", x := np.eye(2, dtype=np.float32))
    np.save("y.npy", 2 * x)
    result = check("", "mystery:run")
    assert result.returncode == 2 and "--expect" in result.stderr
    assert check("", "mystery:run", "--input", "x.npy", "--expect", "y.npy").returncode == 0


def test_a_bound_is_never_so_wide_that_any_output_meets_it(project):
    check(
        "(float[8] x) => (float[8] y) <float big = {1e7}> { a = Add(x, big) b = Sub(a, big) y = Softmax(b) }", "right"
    )
    assert rows(project)["y"]["verdict"] == "pass" and rows(project)["y"]["bound"] <= 0.1


@pytest.mark.parametrize("expected", [[1, 2, 3], [np.nan] * 3, [-1, -2]])
def test_the_engine_is_held_to_the_expected_output_too(expected):
    np.save("x.npy", np.float32([1, 2, 3]))
    np.save("y.npy", np.float32(expected))
    assert check(NEGATION, "numpy", "--input", "x.npy", "--expect", "y.npy").returncode == 1


def test_an_expected_output_may_differ_by_rounding_near_zero(project):
    np.save("x.npy", np.float32([5, 0, 3]))
    np.save("y.npy", np.float64([-5, 1e-6, -3]))
    assert check(NEGATION, "right", "--input", "x.npy", "--expect", "y.npy").returncode == 0
    [row] = project.report()["outputs"]
    assert row["against"] == "expected" and 0 < row["error"] <= row["bound"] < 1e-5


@pytest.mark.parametrize(("target", "flags", "status"), [("coarse", "--rtol 0.002", 0), ("coarse", "--atol 1e-4", 1)])
def test_the_users_limit_decides(project, target, flags, status):
    assert check(NEGATION, target, *flags.split()).returncode == status
    row = rows(project)["y"]
    assert (row["error"] > row["bound"]) == bool(status)


def test_a_limit_is_a_number_from_zero_up():
    assert "--rtol is -1" in refusal("check", "m.onnx", "--rtol", "-1")


def test_the_failure_that_stops_the_model_comes_first_with_code_that_cures_it(project):
    result = check("(float[n, 2, 2] x) => (float[n, 4] y) { a = Abs(x) y = Flatten(a) }", "static")
    assert result.returncode == 1 and "1. runtime:static: error in Flatten" in result.stdout
    [workaround] = project.report()["workarounds"]
    assert workaround["summary"] == "with fixed input dims" and workaround["code"] in result.stdout
    exec(workaround["code"], {})
    assert opdiff("check", "cured.onnx", "--target", "runtime:static").returncode == 0


def test_a_fault_that_only_a_deep_model_shows_is_placed_at_its_node():
    layers = " ".join(f"t{at} = Tanh(v{at}) v{at + 1} = Add(t{at}, v{at})" for at in range(24))
    result = check(f"(float[4] v0) => (float[4] v24) {{ {layers} }}", "deep")
    assert result.returncode == 1 and "Tanh node 't20'" in result.stderr


def test_what_runtimes_overlook_in_a_file_is_a_note():
    proto = model("(float[2] x) => (float[2] y) { y = Mul(h, w) h = Neg(x) }", 7)
    proto.ir_version = 3
    del proto.opset_import[1:]
    proto.graph.initializer.append(numpy_helper.from_array(np.float32([2, 3]), "w"))
    onnx.save(proto, "m.onnx")
    result = check("", "right")
    assert result.returncode == 0 and "out of order" in result.stderr and "initializer 'w'" in result.stderr
