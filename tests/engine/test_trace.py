"""The shortcuts with which a trace computes large models change no value."""

import numpy as np
import pytest
from in_process import example

from opdiff.engine.evaluate import evaluate_node
from opdiff.engine.example import Example
from opdiff.engine.numerics.mode import values_only
from opdiff.engine.numerics.tensor import tensors_in
from opdiff.engine.trace.blocks import evaluate_in_blocks
from opdiff.generators.nodes import GENERATORS
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate


def test_skipping_the_radii_changes_no_value():
    drawn = generate([Recipe("node", op, 0, 1) for op in GENERATORS.ops()], Scope())
    examples = [each for each in drawn if isinstance(each, Example) and not each.undefined]
    assert len(examples) > 150
    for each in examples:
        for node in (node for node in each.model.graph.nodes if not node.subgraphs):
            with values_only():
                quick = evaluate_node(node, each.model, each.values[0])
            for a, b in zip(evaluate_node(node, each.model, each.values[0]), quick):
                for x, y in zip(tensors_in(a), tensors_in(b), strict=True):
                    is_judged = x.radii < np.inf
                    np.testing.assert_array_equal(x.plain()[is_judged].tolist(), y.plain()[is_judged].tolist(), node.op)


@pytest.mark.parametrize(
    ("call", "second"),
    [
        ("Add(a, b)", (3, 1, 100)),
        ("Mul(b, a)", (100,)),
        ("MatMul(a, b)", (3, 100, 120)),
        ("MatMul(a, b)", (100, 120)),
        ("Softmax(a)", ()),
        ("Softmax<axis = 2>(a)", ()),
        ("LayerNormalization(a, b)", (100,)),
    ],
)
def test_blocks_give_the_values_and_radii_of_the_whole(call, second):
    random = np.random.default_rng(0)
    feeds = {"a": random.standard_normal((2, 3, 400, 100)), "b": random.standard_normal(second)}
    b = f"float{list(second)}" if second else "float"
    whole = example(f"(float[2, 3, 400, 100] a, {b} b) => (float y) {{ y = {call} }}", **feeds)
    [result], expected = (
        evaluate_in_blocks(whole.model.graph.nodes[0], whole.model, whole.values[0]),
        whole.values[0]["y"],
    )
    np.testing.assert_allclose(result.value, expected.value, atol=1e-12)
    np.testing.assert_allclose(result.radii, expected.final_radius, rtol=1e-6)
