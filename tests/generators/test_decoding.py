"""The rotary and gqa families reach the forms that they promise, and shrink to the plainest one."""

import numpy as np
import pytest
from hypothesis import Phase, find, settings

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.generators.strategies import examples

GQA = "com.microsoft::GroupQueryAttention"


def drawn(family, op, count):
    return generate([Recipe(family, op, 0, index) for index in range(count)], Scope())


@pytest.fixture(scope="module")
def decoders():
    return [(example, example.model.graph.nodes[-1]) for example in drawn("gqa", GQA, 80)]


def test_each_present_cache_becomes_the_next_past(decoders):
    followed = 0
    for example, node in decoders:
        for values, feeds in zip(example.values, example.steps[1:]):
            for past, present in zip(node.inputs[3:5], node.outputs[1:3]):
                valid = np.isfinite(values[present].radii)
                assert np.array_equal(feeds[past][valid], values[present].plain()[valid])
                followed += 1
    assert followed > 100


def test_decoding_reaches_every_kind_of_cache_and_batch(decoders):
    seen = set()
    for example, node in decoders:
        if len(example.steps) > 1:
            seen.add("growing" if example.steps[0][node.inputs[3]].size == 0 else "fixed")
            seen.add("separate" if node.inputs[1] else "packed")
            seen.add("ragged" if len(set(example.steps[-1][node.inputs[5]])) > 1 else "even")
            seen.update(name for name, value in node.attributes.items() if value > 0)
    assert seen >= {"growing", "fixed", "separate", "packed", "ragged", "do_rotary", "local_window_size", "softcap"}


def test_decoding_shrinks_to_one_head_and_one_token_a_step():
    quick = settings(database=None, derandomize=True, phases=[Phase.generate, Phase.shrink])
    example = find(examples("gqa"), lambda example: len(example.steps) > 1, settings=quick)
    [node] = example.model.graph.nodes
    assert node.attributes == {"num_heads": 1, "kv_num_heads": 1}
    assert [feeds[node.inputs[0]].shape for feeds in example.steps] == [(1, 1, 8)] * 2


@pytest.mark.parametrize(
    ("op", "position", "ranks"), [("RotaryEmbedding", 3, {None, 2}), ("com.microsoft::RotaryEmbedding", 1, {0, 1, 2})]
)
def test_rotary_reaches_every_form_of_positions(op, position, ranks):
    found = drawn("rotary", op, 60)
    names = [(*example.model.graph.nodes[-1].inputs, "")[position] for example in found]
    assert {example.values[0][name].rank if name else None for example, name in zip(found, names)} == ranks
    assert any(len(example.steps) > 1 for example in found)
