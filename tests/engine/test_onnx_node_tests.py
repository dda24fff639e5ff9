"""The onnx package's own node tests, against the kernels and the shape rules."""

import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from opdiff.engine import run
from opdiff.engine.example import Example
from opdiff.engine.inference.infer import infer
from opdiff.engine.ir.dtypes import FLOATS, limits, precision
from opdiff.engine.ir.graph import TensorType, bare
from opdiff.engine.ir.proto import from_proto
from opdiff.engine.ir.signatures import standard_ops
from opdiff.harness.judging.compare import compare

MISSES = dict(
    line.split(": ", 1) for line in Path(__file__).with_name("node_test_misses.txt").read_text().splitlines() if line
)


@cache
def cases_by_op():
    """A test belongs to its operator; an `_expanded` one to the operator whose body it spells out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    owners = {case.name: case.model.graph.node[0].op_type for case in cases}
    grouped = {}
    for case in cases:
        grouped.setdefault(owners.get(case.name.partition("_expanded")[0], owners[case.name]), []).append(case)
    return grouped


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return value if value is None else np.asarray(value)


def assert_same(actual, expected, case):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair, case)
    elif expected is None:
        assert actual is None
    else:
        assert actual.shape == expected.shape
        assert actual.dtype == expected.dtype or expected.dtype.kind == "U"
        if expected.dtype in FLOATS:
            # The stored outputs were themselves computed in the model's precision.
            rtol = max(case.rtol, 2 * precision(expected.dtype).eps if expected.dtype.itemsize == 2 else 0)
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=rtol, atol=case.atol)
        else:
            assert actual.tolist() == expected.tolist()


def check_shapes(case):
    model = from_proto(case.model)
    types = infer(model).types
    for name, expected in zip(model.graph.outputs, plain(list(case.data_sets[0][1]))):
        if isinstance(inferred := types[name], TensorType) and isinstance(expected, np.ndarray):
            assert inferred.dtype in (None, expected.dtype) or expected.dtype.kind == "U"
            if inferred.dims is not None:
                assert len(inferred.dims) == expected.ndim
                assert all(dim == n for dim, n in zip(inferred.dims, expected.shape) if isinstance(dim, int))


def feeds_of(case, inputs):
    return {value.name: plain(feed) for value, feed in zip(case.model.graph.input, inputs)}


def check_values(case):
    for inputs, outputs in case.data_sets:
        feeds = feeds_of(case, inputs)
        actual, expected = run(case.model, feeds), plain(list(outputs))
        if re.fullmatch(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?", case.name):
            # Out of range, the cast is undefined, and what is stored depends on the release of ml_dtypes.
            low, high = limits(expected[0].dtype)
            defined = (low <= (source := next(iter(feeds.values())))) & (source <= high)
            actual, expected = [actual[0][defined]], [expected[0][defined]]
        assert_same(actual, expected, case)


def check_sample(case):
    """The stored output is one draw from NumPy's generator."""
    example = Example(from_proto(case.model), (feeds_of(case, case.data_sets[0][0]),))
    for name, stored in zip(example.model.graph.outputs, plain(list(case.data_sets[0][1]))):
        judgement = compare(example.values[0][name], stored)
        assert not judgement.verdict.is_finding, judgement.detail


@pytest.mark.parametrize("op", standard_ops())
def test_node_tests(op):
    failures, cases = {}, cases_by_op().get(bare(op), [])
    for case in cases:
        try:
            check_shapes(case)
            (check_sample if re.match("test_(bernoulli|training_dropout)", case.name) else check_values)(case)
        except Exception as error:
            failures[case.name] = f"{type(error).__name__}: {error}"[:600]
    listed = {case.name for case in cases} & set(MISSES)
    assert set(failures) == listed, "\n".join(
        f"{name}: {text}" for name, text in failures.items() if name not in listed
    )
