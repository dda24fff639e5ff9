"""Each built-in target against its real package."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from shutil import which

import numpy as np
import onnx
import onnxruntime
import pytest
from in_process import example, model, opdiff, refusal

from opdiff.engine.example import complete
from opdiff.engine.ir.graph import Node
from opdiff.harness.baseline.layout import files
from opdiff.harness.baseline.store import Store
from opdiff.harness.files import write_folder
from opdiff.harness.judging.verdicts import PASSED
from opdiff.oracles.adapters import onnx_convert, onnx_shape
from opdiff.oracles.adapters.rewritten import loader
from opdiff.oracles.targets import TargetError, parse


def needs(name, package):
    return pytest.param(name, marks=pytest.mark.skipif(not find_spec(package), reason=f"needs {package}"))


HAS_WEB = Path(sys.prefix, "node_modules/onnxruntime-web").exists()
WITH_MORE_NEEDS = [
    "onnx-convert",
    needs("opencv", "cv2"),
    pytest.param(
        "tinygrad", marks=pytest.mark.skipif(not (find_spec("tinygrad") and which("clang")), reason="needs it")
    ),
    pytest.param("onnxruntime-web", marks=pytest.mark.skipif(not HAS_WEB, reason="needs it")),
]


def with_unknown_operator():
    return model("(float[1] x) => (float[1] y) { y = other.Unheard(x) }").SerializeToString()


def rotary(**attributes):
    ones = np.ones((4, 2), np.float32)
    text = """(float[1, 1, 2, 4] x, int64[1, 2] at, float[4, 2] c, float[4, 2] s) => (float[1, 1, 2, 4] y)
        { y = Identity(x) }"""
    base = example(text, x=np.arange(8).reshape(1, 1, 2, 4), at=[[0, 3]], c=0.6 * ones, s=0.8 * ones)
    node = Node("com.microsoft::RotaryEmbedding", ("x", "at", "c", "s"), ("y",), attributes)
    return complete(replace(base.model, graph=replace(base.model.graph, nodes=(node,))), base.steps)


@pytest.mark.parametrize(
    "name",
    [
        "onnxruntime",
        "onnxruntime-opt[intra_op_num_threads=2,execution_mode=ORT_PARALLEL,config.session.disable_prepacking=1]",
        "onnx-reference",
        "onnx-shape",
        needs("tract", "tract"),
        needs("tvm", "tvm"),
        needs("openvino", "openvino"),
        needs("nxrt", "nxrt"),
        needs("onnxscript-opt", "onnxscript"),
        needs("onnxslim", "onnxslim"),
        needs("onnxsim", "onnxsim"),
        *WITH_MORE_NEEDS,
    ],
)
def test_runs_a_model_and_tells_what_it_lacks_from_an_error(name, runner, subtraction):
    assert runner.run(name, subtraction).verdict == "pass"
    assert runner.workers.version(name)[0].isdigit()
    scalars = example(
        "(int64 x, float[2, 3] z) => (int64 y, int64[2] s) { y = Add(x, x)  s = Shape(z) }", x=3, z=np.ones((2, 3))
    )
    assert runner.run(name, scalars).verdict == "pass"
    worker, feeds = runner.workers.worker(name), [{"x": np.ones(1, np.float32)}]
    assert worker.run(with_unknown_operator(), feeds, 600).failure == "unsupported"
    clash = model("(float[1, 2] x) => (float[1, 1] y) <float[3, 1] c = {1, 2, 3}> { y = MatMul(x, c) }")
    del clash.opset_import[1]
    assert worker.run(clash.SerializeToString(), [{"x": np.ones((1, 2), np.float32)}], 600).failure == "error"


@pytest.mark.parametrize(
    "name",
    [
        *("onnxruntime[enable_mem_pattern=false,execution_mode=ORT_PARALLEL]", "onnx-shape", "onnx-reference", "torch"),
        *(needs(name, name) for name in ("tract", "onnxslim", "onnxsim", "openvino", "nxrt", "tvm")),
        needs("onnxscript-opt", "onnxscript"),
        *WITH_MORE_NEEDS,
    ],
)
def test_repro_needs_no_opdiff(name, check_repro):
    check_repro(name)


@pytest.mark.parametrize("name", [needs("tract", "tract")])
def test_tract_declares_its_rotary_limits(name, runner):
    assert runner.run(name, rotary()).verdict == "pass"
    assert runner.run(name, rotary(is_packed_batching=1)).verdict == "unsupported"


@pytest.mark.parametrize(("key", "verdict"), [("key", "pass"), ("", "unsupported")])
def test_onnxruntime_declares_that_its_present_outputs_go_together(key, verdict, runner):
    text = "(float[1, 1, 24] x, int32[1] last, int32 total) => (float[1, 1, 24] y) { y = Identity(x) }"
    base = example(text, x=np.ones((1, 1, 24)), last=[0], total=1)
    inputs, heads = ("x", "", "", "", "", "last", "total"), {"num_heads": 1, "kv_num_heads": 1}
    node = Node("com.microsoft::GroupQueryAttention", inputs, ("y", key, "value"), heads)
    attention = complete(replace(base.model, graph=replace(base.model.graph, nodes=(node,))), base.steps)
    assert runner.run("onnxruntime", attention).verdict == verdict


def test_torch_keeps_the_tail_of_softplus_wherever_it_is_an_activation(runner):
    text = """(double[1, 1, 1] x, double[1, 1, 1] w) => (double[1, 1, 1, 1] y)
        { y = RNN<hidden_size = 1, activations = ["Softplus"]>(x, w, w) }"""
    recurrent = example(text, x=[[[22]]], w=[[[1]]])
    base = example("(double[1, 1] x, double[1, 1] w) => (double[1, 1] y) { y = Gemm(x, w) }", x=[[22]], w=[[1]])
    node = Node("com.microsoft::FusedGemm", ("x", "w"), ("y",), {"activation": "Softplus"})
    fused = complete(replace(base.model, graph=replace(base.model.graph, nodes=(node,))), base.steps)
    assert [runner.run("torch", each).verdict for each in (recurrent, fused)] == ["pass", "pass"]


def test_torch_gives_0_for_nan_wherever_thresholded_relu_is_an_activation(runner):
    base = example("(float[1, 1] x, float[1, 1] w) => (float[1, 1] y) { y = Gemm(x, w) }", x=[[np.nan]], w=[[1]])
    node = Node(
        "com.microsoft::FusedGemm", ("x", "w"), ("y",), {"activation": "ThresholdedRelu", "activation_alpha": 1.0}
    )
    fused = complete(replace(base.model, graph=replace(base.model.graph, nodes=(node,))), base.steps)
    assert runner.run("torch", fused).verdict == "pass"


def test_shape_inference_is_not_told_the_answer():
    text = "(float[n, 2] x, int64[k] s) => (float[3, 2] y, float[3, 2] z) { y = Reshape(x, s)  z = Neg(x) }"
    run = onnx_shape.load(model(text).SerializeToString())
    assert run({"x": np.ones((3, 2)), "s": np.array([3, 2])}) == [
        {"dtype": "float32", "shape": None},
        {"dtype": "float32", "shape": [3, 2]},
    ]


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = Gelu(x)", 18),
        ("c = Cast<to = 16>(x)  s = Sinh(c)  y = Cast<to = 1>(s)", 22),
    ],
    ids=["operator of a later opset", "no kernel"],
)
def test_a_rewrite_is_blamed_for_a_model_that_no_longer_loads(body, opset):
    original, rewritten = (model(f"(float[1] x) => (float[1] y) {{ {each} }}", opset) for each in ("y = Neg(x)", body))
    with pytest.raises(ValueError, match="not once it is rewritten"):
        loader(lambda _: rewritten)(original.SerializeToString())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("provider=NoSuchExecutionProvider", "no NoSuchExecutionProvider, only"),
        ("threads=2", "no session option threads"),
        ("execution_mode=fast", "ORT_SEQUENTIAL"),
        ("intra_op_num_threads", "NAME=VALUE"),
    ],
)
def test_bad_options_of_onnxruntime(options, cause, subtraction, tmp_path):
    write_folder(tmp_path / "case", files(subtraction))
    assert cause in refusal("replay", tmp_path / "case", "--target", f"onnxruntime[{options}]")


def test_another_provider_never_falls_back_to_the_cpu(runner, subtraction):
    # This provider is in the CPU build, and has no kernel of its own.
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider that lacks Sub")
    judgement = runner.run("onnxruntime[provider=AzureExecutionProvider]", subtraction).judgement
    assert judgement.verdict == "unsupported" and "fallback" in judgement.detail


def test_an_optimizer_is_measured_against_the_same_provider_and_release():
    target = parse("onnxruntime-opt[provider=P,graph_optimization_level=ORT_ENABLE_BASIC]@/old/python")
    assert target.baseline_name == "onnxruntime[provider=P]@/old/python"


def test_a_model_past_the_newest_opset_is_not_sent(runner, subtraction):
    newest = runner.workers.worker("onnx-reference").max_opset
    assert newest == onnx.defs.onnx_opset_version()
    runner.workers.worker("onnx-reference").max_opset = 19
    assert runner.run("onnx-reference", subtraction).verdict == "unsupported"


def test_the_converter_is_judged_in_both_directions_or_at_one_opset(runner, monkeypatch):
    softmax = example("(float[2, 2] x) => (float[2, 2] y) { y = Softmax<axis = 0>(x) }", 13, x=[[1, 2], [3, 4]])
    assert (
        onnx_convert._destinations(softmax.proto)[0] == 12
        and runner.run("onnx-convert[to=14]", softmax).judgement == PASSED
    )

    def only_relabels(proto, opset):
        proto.opset_import[0].version = opset
        return proto

    monkeypatch.setattr(onnx.version_converter, "convert_version", only_relabels)
    assert onnx_convert.variant(softmax.serialized, softmax.steps[0]) == {"to": 12}
    assert onnx_convert.load(softmax.serialized)(softmax.steps[0])[0].sum() == pytest.approx(1)


@pytest.mark.parametrize("name", WITH_MORE_NEEDS[2:])
def test_a_target_names_the_program_that_it_misses(name, runner, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(TargetError, match="clang" if name == "tinygrad" else "Node.js.*npm install --prefix"):
        runner.workers.version(name)


@pytest.mark.parametrize("name", [needs("tract", "tract")])
def test_an_accepted_error_without_a_line_is_known_in_related_operators(name, tmp_path, monkeypatch):
    """tract counts an input with an empty name as given, in the code that all its reductions share."""
    monkeypatch.chdir(tmp_path)

    def check(op):
        onnx.save(model(f'(float[2] x) => (float[1] y) {{ y = {op}(x, "") }}'), "model.onnx")
        return opdiff("check", "model.onnx", "--target", name, "--out", op)

    assert check("ReduceL2").returncode == 1
    assert "ReduceLogSum" in opdiff("accept", *Path("cases").iterdir(), "--reason", "reported").stdout
    check("ReduceLogSum")
    assert [case.status for case in Store(Path("cases")).cases()] == ["accepted"]
