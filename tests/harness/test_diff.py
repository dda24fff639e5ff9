"""opdiff diff."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
WEIGHTS = {f"w{at}": RANDOM.standard_normal((32, 32), np.float32) / 5 for at in range(12)}
WEIGHTS |= {"b": RANDOM.standard_normal(32, np.float32), "table": RANDOM.standard_normal((500, 32), np.float32)}
PLAIN = "p# = MatMul(v#, w#) s# = Add(p#, b) v% = Tanh(s#)"
FUSED = "g# = Gemm(u#, w#, b) u% = Tanh(g#)"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, layer, dtype=np.float32, **changed):
    v, kind = layer[layer.index("%") - 1], {np.float32: "float", np.float16: "float16"}[dtype]
    layers = " ".join(layer.replace("#", str(at)).replace("%", str(at + 1)) for at in range(12))
    proto = model(f"(int64[n] {v}) => ({kind}[n, 32] {v}12) {{ {v}0 = Gather(table, {v}) {layers} }}")
    proto.graph.initializer.extend(numpy_helper.from_array(w.astype(dtype), k) for k, w in (WEIGHTS | changed).items())
    onnx.save(proto, path)


def diff(*more):
    result = opdiff("diff", "a.onnx", "b.onnx", "--out", "out", *more)
    return result, json.loads(Path("out/diff.json").read_text())


def small(first, second, signature="(float[4, 8] x) => (float[4, 8] y)"):
    for path, body in (("a.onnx", first), ("b.onnx", second)):
        onnx.save(model(f"{signature} <float six = {{6}}, float zero = {{0}}> {{ {body} }}"), path)
    return diff()


def test_other_names_and_another_structure_are_the_same():
    save("a.onnx", PLAIN)
    save("b.onnx", FUSED)
    result, found = diff()
    assert result.returncode == 0 and found["is_same"] and "compute the same" in result.stdout


def one_element_off(weight, at):
    return np.where(np.arange(weight.size).reshape(weight.shape) == at, weight * np.float32(1.01), weight)


@pytest.mark.parametrize(
    ("layer", "changed", "node"),
    [
        (FUSED, {"w7": WEIGHTS["w7"] * 1.01}, "Gemm node 'g7'"),
        (FUSED, {"w7": -WEIGHTS["w7"]}, "Gemm node 'g7'"),
        (PLAIN, {"w0": one_element_off(WEIGHTS["w0"], 5)}, "MatMul node 'p0'"),
        (PLAIN, {"table": one_element_off(WEIGHTS["table"], 77)}, "Gather node 'v0'"),
    ],
    ids=["scaled", "negated", "one element", "a row that no input reaches"],
)
def test_the_node_of_a_changed_weight_is_named_and_its_pair_differs_too(layer, changed, node):
    save("a.onnx", PLAIN)
    save("b.onnx", layer, **changed)
    result, found = diff()
    assert result.returncode == 1 and found["divergence"]["second"] == node
    command = next(line for line in result.stdout.splitlines() if line.strip().startswith("opdiff diff"))
    assert opdiff(*shlex.split(command)[1:]).returncode == 1
    assert len(onnx.load("out/pair/b/model.onnx").graph.node) <= 2


def test_a_scale_that_has_moved_changes_nothing():
    save("a.onnx", "p# = MatMul(v#, w#) q# = MatMul(p#, w11) v% = Tanh(q#)")
    doubled = {name: weight * 3 for name, weight in WEIGHTS.items() if name[0] == "w"}
    save("b.onnx", "p# = MatMul(v#, w#) q# = MatMul(p#, third) v% = Tanh(q#)", **doubled, third=WEIGHTS["w11"] / 3)
    assert diff()[0].returncode == 0


def test_a_copy_in_less_precision_is_ranked_by_the_error_that_each_node_adds():
    save("a.onnx", PLAIN)
    save("b.onnx", PLAIN, np.float16, w4=np.round(WEIGHTS["w4"] * 16) / 16)
    result, found = diff()
    ranked = sorted(found["nodes"], key=lambda node: -node["added"])
    assert result.returncode == 1 and ranked[0]["second"] == "MatMul node 'p4'"
    assert ranked[0]["added"] > 20 * ranked[1]["added"] and found["nodes"][-1]["accumulated"] > 5 * ranked[1]["added"]
    assert Path("out/diff.html").read_text().count("<rect") == len(ranked)


@pytest.mark.parametrize(
    ("first", "second", "node"),
    [
        ("h = Relu(x) y = Add(h, x)", "k = Sigmoid(x) y = Add(k, x)", "Sigmoid node 'k'"),
        ("y = Relu(x)", "y = Clip(x, zero, six)", "Clip node 'y'"),
        ("y = Softmax(x)", "y = Softmax<axis = 0>(x)", "Softmax node 'y'"),
        ("y = Identity(x)", "y = Transpose(x)", "Transpose node 'y'"),
        ("y = Identity(x)", "y = Flatten<axis = 0>(x)", "Flatten node 'y'"),
    ],
)
def test_another_operator_or_attribute_is_named(first, second, node):
    result, found = small(first, second)
    assert result.returncode == 1 and found["divergence"]["second"] == node


def test_a_later_comparison_leaves_nothing_of_an_earlier_one():
    assert small("y = Neg(x)", "y = Abs(x)")[0].returncode == 1 and Path("out/pair").exists()
    assert small("y = Neg(x)", "y = Sub(zero, x)")[0].returncode == 0 and not Path("out/pair").exists()


def test_names_stay_text():
    small("y = Neg(x)", '["<script>\x1b[2J"] y = Abs(x)')
    assert "&lt;script&gt;\\x1b" in Path("out/diff.html").read_text()


def test_models_with_other_inputs_are_refused():
    onnx.save(model("(float[2] x) => (float[2] y) { y = Neg(x) }"), "a.onnx")
    onnx.save(model("(float[3] x) => (float[3] y) { y = Neg(x) }"), "b.onnx")
    assert "does not take the inputs of the first" in refusal("diff", "a.onnx", "b.onnx")
