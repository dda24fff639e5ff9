"""opdiff diff on copies in less precision: the node that matters, the user's limit, and the nodes to keep."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from in_process import model, opdiff
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

NORMED = """(float[4, 8] x) => (float[4, 8] y) <float gain = {400}, float two = {2}, float lowest = {-3.4e38}> {
    hidden = Less(x, x)  masked = Where(hidden, lowest, x)  large = Mul(masked, gain)
    squares = Pow(large, two)  mean = ReduceMean(squares)  root = Sqrt(mean)  unit = Div(large, root)
    a = Tanh(unit)  b = Add(a, x)  c = Sin(b)  d = Mul(c, b)  y = Neg(d) }"""
LAYERS = """(float[16, 8] x) => (float[16, 8] y) {
    p = MatMul(x, spiky)  q = MatMul(p, drop)  r = Tanh(q)  s = MatMul(r, w)  y = Add(s, x) }"""
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((16, 8), np.float32)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, **weights):
    proto = model(text, 17)
    del proto.opset_import[1:]
    for node in proto.graph.node:
        node.name = node.output[0]
    proto.graph.initializer.extend(numpy_helper.from_array(np.float32(w), name) for name, w in weights.items())
    onnx.save(proto, "a.onnx")
    return proto


def diff(copy, *more):
    result = opdiff("diff", "a.onnx", copy, "--out", "out", *more)
    return result, json.loads(Path("out/diff.json").read_text())


def test_an_overflow_is_named_and_the_printed_code_cures_it():
    onnx.save(convert_float_to_float16(save(NORMED), keep_io_types=True), "b.onnx")
    result, found = diff("b.onnx", "--rtol", 0.01)
    assert result.returncode == 1 and found["divergence"]["second"] == "Pow node 'squares'"
    assert found["divergence"]["detail"].startswith("overflows float16: ") and "on a CPU hides this" in result.stdout
    page = Path("out/diff.html").read_text()
    assert "they part at Pow node" in page and "overflow, NaN" in page and ">0</text>" in page
    assert found["keep"] == ["squares", "mean", "root"]
    exec(result.stdout[result.stdout.index("import json") : result.stdout.index("The models")], {})
    assert diff("mixed.onnx", "--rtol", 0.01)[0].returncode == 0
    assert diff("mixed.onnx", "--rtol", 1e-5)[0].returncode == 1
    assert diff("mixed.onnx")[0].returncode == 1


def static(keep):
    samples = iter([{"x": X}])
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(samples, None)})()
    quantization.quantize_static("a.onnx", "b.onnx", reader, nodes_to_exclude=keep)


def dynamic(keep):
    quantization.quantize_dynamic("a.onnx", "b.onnx", nodes_to_exclude=keep)


@pytest.mark.parametrize("quantize", [static, dynamic])
def test_a_quantizer_that_excludes_the_kept_nodes_meets_the_limit(quantize):
    """One channel dwarfs the others, and is then dropped."""
    spiky, drop = np.diag([300, *[1] * 7]), np.diag([0, *[1] * 7])
    save(LAYERS, spiky=spiky, drop=drop, w=RANDOM.standard_normal((8, 8)) / 3)
    np.save("x.npy", X)
    quantize([])
    result, found = diff("b.onnx", "--input", "x.npy", "--rtol", 0.04)
    assert result.returncode == 1 and {"p", "q"} <= set(found["keep"]) <= {"p", "q", "r"}
    quantize(found["keep"])
    assert diff("b.onnx", "--input", "x.npy", "--rtol", 0.04)[0].returncode == 0


def test_a_limit_lets_no_other_label_pass():
    for path, body in (("a.onnx", "y = Identity(k)"), ("b.onnx", "y = Add(k, one)")):
        onnx.save(model(f"(int64[4] k) => (int64[4] y) <int64 one = {{1}}> {{ {body} }}"), path)
    assert diff("b.onnx", "--rtol", 0.5)[0].returncode == 1
