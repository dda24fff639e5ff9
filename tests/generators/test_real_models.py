"""Generated models reach the sizes of real ones, and the forms in which exporters write them."""

import numpy as np
import onnx
import pytest

from opdiff import engine
from opdiff.engine.example import complete
from opdiff.engine.ir.graph import Spelling
from opdiff.engine.spelling import spelling_of
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate


def drawn(family, op, count):
    return (each for number in range(count) for each in generate([Recipe(family, op, 0, number)], Scope()) if each)


@pytest.mark.parametrize(
    ("op", "operand", "is_real"),
    [
        ("MatMul", 0, lambda shape: shape[-1] > 2000),
        ("Conv", 0, lambda shape: len(shape) == 4 and shape[1] >= 128 and shape[2] >= 27),
        ("ReduceSum", 0, lambda shape: max(shape) > 2**16),
        ("LayerNormalization", 0, lambda shape: shape[-1] >= 768),
        ("Softmax", 0, lambda shape: shape[-1] > 2048),
        ("Gather", 0, lambda shape: shape[0] > 1000),
        ("Attention", 4, lambda shape: shape[2] > 128),
        ("com.microsoft::GroupQueryAttention", 3, lambda shape: shape[2] > 128),
    ],
)
def test_the_large_family_reaches_real_sizes(op, operand, is_real):
    def shapes(example):
        return [example.values[0][name].shape for name in example.model.graph.nodes[0].inputs[operand:][:1] if name]

    assert any(is_real(shape) for example in drawn("large", op, 80) for shape in shapes(example))


def test_each_spelling_is_drawn_is_valid_and_means_the_same():
    seen = Spelling(0)
    for example in (each for each in drawn("pattern", "Add", 150) if each.model.spelling):
        # onnxruntime puts this one in the default domain, where the checker does not know it.
        if "SimplifiedLayerNormalization" not in example.model.ops:
            onnx.checker.check_model(example.proto)
        seen |= spelling_of(example.proto)
        for got, expected in zip(engine.run(example.proto, example.steps[0]), example.expected(), strict=True):
            for pair in zip(got, expected, strict=True) if isinstance(got, list) else [(got, expected)]:
                np.testing.assert_array_equal(*(each.astype(float) for each in pair))
    assert Spelling.TYPED_FIELDS | Spelling.INITIALIZERS_AS_INPUTS | Spelling.VALUE_INFO | Spelling.OUTPUT_TWICE in seen


def test_an_output_comes_twice_only_in_a_dtype_that_identity_takes():
    twice = [each for each in drawn("graph", "Cast", 250) if Spelling.OUTPUT_TWICE in each.model.spelling]
    assert twice and all(complete(each.model, each.steps) for each in twice)
