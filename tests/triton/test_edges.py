"""Sizes on both sides of every tile's edge, in every dtype, and what the interpreter would get wrong unaided."""

from itertools import cycle

import numpy as np
import pytest
from torch.utils._python_dispatch import TorchDispatchMode
from triton_tools.judging import judge
from triton_tools.samples import SAMPLES, single

from opdiff.engine.ir.dtypes import BFLOAT16, FLOAT32, INT64
from opdiff.harness.judging.verdicts import PASSED
from opdiff.oracles.adapters import triton_

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def run(example):
    return triton_.load(example.proto.SerializeToString())(example.steps[0])


@each_sample
def test_sizes_around_each_edge(sample):
    for size in (edge + step for edge in sample.edges for step in (-1, 0, 1)):
        assert judge(sample.example(FLOAT32, size)) == PASSED, size


@each_sample
def test_each_dtype_just_past_an_edge(sample):
    for dtype, edge in zip(sample.dtypes, cycle(sample.edges)):
        assert judge(sample.example(dtype, edge + 1)) == PASSED, (dtype, edge + 1)


@each_sample
def test_torch_does_no_arithmetic(sample):
    allocating_and_moving = {"new_empty", "empty_like", "new_zeros", "lift_fresh", "_to_copy", "set_", "copy_", "empty"}
    used = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if not operator.is_view:
                used.add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    example = sample.example(FLOAT32, 5)
    with Recorder():
        run(example)
    assert "new_empty" in used
    assert used <= allocating_and_moving


def test_bfloat16_rounds_to_nearest_even():
    every = np.arange(2**16, dtype=np.uint16).view(BFLOAT16)
    factor = np.array(1.5, BFLOAT16)
    with np.errstate(all="ignore"):
        [product] = run(single("Mul", every[::7], factor))
        expected = (every[::7].astype(FLOAT32) * 1.5).astype(BFLOAT16)
    np.testing.assert_array_equal(product.astype(FLOAT32), expected.astype(FLOAT32))


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Div", {}, [3, -3, -3, 3, -(2**61)]),
        ("Mod", {"fmod": 1}, [1, -1, 1, -1, -1]),
        ("Mod", {}, [1, 1, -1, -1, 1]),
    ],
)
def test_integer_division(op, attributes, expected):
    a, b = np.array([7, -7, 7, -7, -(2**62) - 1], INT64), np.array([2, 2, -2, -2, 2], INT64)
    assert run(single(op, a, b, **attributes))[0].tolist() == expected


def test_softmax_of_a_row_whose_first_block_is_masked():
    logits = np.concatenate([np.full(5000, -np.inf), [-200.0, -200.0]]).astype(FLOAT32)
    assert run(single("Softmax", logits))[0].tolist() == [0.0] * 5000 + [0.5, 0.5]
