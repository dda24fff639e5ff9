"""Every generator gives models that onnx's checker accepts, and gives them without much filtering."""

import onnx
import pytest

from opdiff.engine.ir.graph import domain_of
from opdiff.engine.ir.signatures import standard_ops
from opdiff.generators.nodes import GENERATORS
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate

COUNT = 25
# Valid models that the checker refuses, by the words of its refusal.
CHECKER_FAULTS = {
    # It leaves the shape half built where output_shape is shorter than the input.
    "ConvTranspose": "differ in rank",
    # It expands the function body without the default of `axes`.
    "MeanVarianceNormalization": "One and only one of the attributes",
    # It reads constant `axes` as int64, though the schema allows int32.
    "Pad": "ParseData type mismatch",
    # It takes a `sizes` whose length is symbolic for an empty one.
    "Resize": "elements of input 'sizes' (0)",
    # Before opset 11 it takes `axes` to be sorted.
    "Squeeze": "differ in rank",
}


@pytest.mark.parametrize("op", GENERATORS.ops())
def test_single_nodes_are_valid(op):
    examples = generate([Recipe("node", op, 0, number) for number in range(COUNT)], Scope())
    for example in examples:
        if isinstance(example, Exception):
            raise example
        assert example is not None
        if op in standard_ops() or domain_of(op) == "opdiff":
            try:
                onnx.checker.check_model(example.proto, full_check=True)
            except onnx.shape_inference.InferenceError as error:
                if op not in CHECKER_FAULTS or CHECKER_FAULTS[op] not in str(error):
                    raise
