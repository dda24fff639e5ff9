"""What adapters take for a declared limit, and the passes that they name."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from in_process import example, model

from opdiff.engine.example import complete
from opdiff.engine.ir.graph import Node
from opdiff.oracles.adapters import onnx_convert, onnxruntime_

SUM = "(float[2, 2] x) => (float[2] y) <int64[1] a = {0}> { y = ReduceSum<keepdims = 0>(x, a) }"


def test_an_operator_of_one_runtime_is_put_to_no_other(runner):
    plain = example("(float[1, 2] x, float[2] s) => (float y) { y = Mul(x, s) }", x=[[1, 2]], s=[1, 1])
    graph = replace(plain.model.graph, nodes=(Node("com.microsoft::LayerNormalization", ("x", "s"), ("y",)),))
    seen = runner.run("onnxruntime", complete(replace(plain.model, graph=graph), plain.steps))
    assert seen.verdict == "unsupported" and "only nxrt defines" in seen.judgement.detail


def test_every_pass_of_onnxruntime_can_be_disabled():
    names = onnxruntime_.passes(optimize=True)
    assert "ConstantFolding" in names and "CastFloat16Transformer" not in names


def test_each_rule_of_onnxscript_has_its_own_name():
    pytest.importorskip("onnxscript")
    from opdiff.oracles.adapters import onnxscript_

    text = "(float[2] x) => (float[2] y) <float c = {1}> { t = Mul(c, x)  y = Neg(t) }"
    kept = {
        name: len(onnxscript_.rewrite(model(text), [name]).graph.node)
        for name in ("_no_op(Mul)", "_no_op(Mul)#1", "_no_op(Mul)#2")
    }
    assert kept.pop("_no_op(Mul)") == 2 and sorted(kept.values()) == [1, 2] and set(kept) < set(onnxscript_.passes())


def test_onnxslim_runs_without_any_pass():
    pytest.importorskip("onnxslim")
    from opdiff.oracles.adapters import onnxslim_

    text = "(float[2] x) => (float[2] y) { t = Identity(x)  y = Neg(t) }"
    assert [len(onnxslim_.rewrite(model(text), each).graph.node) for each in ((), onnxslim_.passes())] == [1, 2]


def test_only_an_adapter_of_the_converter_refuses():
    with pytest.raises(NotImplementedError, match="Axes input must be constant"):
        onnx_convert.rewrite(model("(float[2] x, int64[1] a) => (float[1] y) { y = ReduceSum(x, a) }", 13), 12)
    slip = RuntimeError("/onnx/common/ir.h:99: eraseOutput: Assertion `uses().empty()` failed: it is in use")
    with mock.patch("onnx.version_converter.convert_version", side_effect=slip), pytest.raises(RuntimeError) as raised:
        onnx_convert.rewrite(model(SUM, 13), 12)
    assert raised.value is slip


def test_a_conversion_without_a_kernel_hides_no_other():
    attempts = [(12, mock.Mock(side_effect=NotImplementedError)), (18, lambda _: [np.float32([9, 9])])]
    with mock.patch.object(onnx_convert, "_attempts", return_value=attempts):
        run = onnx_convert.load(model(SUM, 13).SerializeToString())
    assert run({"x": np.ones((2, 2), np.float32)})[0].tolist() == [9, 9]


def test_tinygrad_lacks_an_attribute_that_it_takes_no_keyword_for(runner):
    pytest.importorskip("tinygrad")
    text = '(float[1] x) => (int32 y) { y = Cast<to = 6, round_mode = "up">(x) }'
    seen = runner.run("tinygrad", example(text, 24, x=[1]))
    assert seen.verdict == "unsupported" and "keyword argument 'round_mode'" in seen.judgement.detail
