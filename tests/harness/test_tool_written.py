"""opdiff check judges every node of what converters, quantizers and optimizers write."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from in_process import model, opdiff
from onnx import numpy_helper
from onnxruntime import quantization

PIPELINE = """<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3]>
main (float[n, 2] x) => (int64[n] label, seq(map(int64, float)) chances) {
    filled = ai.onnx.ml.Imputer<imputed_value_floats = [0.0], replaced_value_float = 7.0>(x)
    scaled = ai.onnx.ml.Scaler<offset = [0.5, 0.0], scale = [2.0, 1.0]>(filled)
    label, scores = ai.onnx.ml.TreeEnsembleClassifier<
        nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], classlabels_int64s = [0, 1],
        class_treeids = [0, 0], class_nodeids = [1, 2], class_ids = [0, 0], class_weights = [0.25, 0.75]>(scaled)
    chances = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(scores)
}"""
NETWORK = """(float[1, 2, 4, 4] x) => (float[1, 4] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, filters)  r = Relu(c)  s = Sigmoid(r)  m = Mul(r, s)  a = Add(m, x)
    j = Concat<axis = 1>(a, m)  p = GlobalAveragePool(j)  f = Flatten(p)  g = Gemm(f, w, b)
    h = MatMul(g, w)  i = Add(h, g)  k = Gelu(i)  y = Softmax(k)
}"""
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    network = model(NETWORK)
    for name, shape in {"filters": (2, 2, 3, 3), "w": (4, 4), "b": (4,)}.items():
        network.graph.initializer.append(numpy_helper.from_array(RNG.standard_normal(shape, np.float32), name))
    onnx.save(network, "float.onnx")


def pipeline():
    onnx.save(onnx.parser.parse_model(PIPELINE), "m.onnx")


def static():
    samples = iter([{"x": RNG.standard_normal((1, 2, 4, 4), np.float32)} for _ in range(4)])
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(samples, None)})()
    unsigned = dict.fromkeys(("activation_type", "weight_type"), quantization.QuantType.QUInt8)
    quantization.quantize_static("float.onnx", "m.onnx", reader, quantization.QuantFormat.QOperator, **unsigned)


def optimized(path="float.onnx"):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "m.onnx"
    ort.InferenceSession(path, options)


def dynamic():
    quantization.quantize_dynamic("float.onnx", "dynamic.onnx", weight_type=quantization.QuantType.QUInt8)
    optimized("dynamic.onnx")


def normalized():
    text = """(float[2, 4] x) => (float[2, 4] y) <float two = {2}, float tiny = {1e-5}, float[4] g = {1, 2, 3, 4}> {
        m = ReduceMean<axes = [-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes = [-1]>(p)
        e = Add(v, tiny)  s = Sqrt(e)  n = Div(d, s)  t = Mul(n, g)  y = Add(t, g)
    }"""
    onnx.save(model(text, 11), "old.onnx")
    optimized("old.onnx")


@pytest.mark.parametrize(
    ("write", "holds"),
    [
        (pipeline, {"TreeEnsembleClassifier", "ZipMap"}),
        (static, {"QLinearAdd", "QLinearMul", "QLinearConcat", "QLinearGlobalAveragePool", "QGemm", "QLinearSoftmax"}),
        (dynamic, {"DynamicQuantizeMatMul"}),
        (normalized, {"LayerNormalization"}),
        (optimized, {"FusedConv", "QuickGelu"}),
    ],
)
def test_every_node_is_judged(write, holds):
    write()
    nodes = onnx.load("m.onnx").graph.node
    assert holds <= {node.op_type for node in nodes}
    result = opdiff("check", "m.onnx", "--target", "onnxruntime", "--out", "out")
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{len(nodes)} of {len(nodes)} nodes" in result.stdout and "not judged" not in result.stderr
