import subprocess
import sys

import numpy as np
import pytest
from triton_tools.judging import generated, judge
from triton_tools.samples import numbers, single

from opdiff.engine.ir.dtypes import BY_NAME, FLOAT32, FLOAT64
from opdiff.engine.triton import COVERED, LAUNCHERS, mode
from opdiff.harness.judging.verdicts import Verdict
from opdiff.oracles.adapters import triton_


def assert_right(examples):
    judgements = [judge(example) for example in examples]
    assert [(each, example) for each, example in zip(judgements, examples) if each.verdict.is_finding] == []
    assert Verdict.PASS in [each.verdict for each in judgements]


@pytest.mark.parametrize("op", sorted(COVERED))
def test_operator(op):
    assert_right(generated("node", op, 6) + generated("empty", op, 2))


@pytest.mark.parametrize(
    ("family", "op"),
    [
        ("roll", "opdiff::Roll"),
        ("intdiv", "Div"),
        ("intdiv", "Mod"),
        ("intdiv", "Slice"),
        ("rotary", "RotaryEmbedding"),
        ("rotary", "com.microsoft::RotaryEmbedding"),
        ("gqa", "com.microsoft::GroupQueryAttention"),
    ],
)
def test_edge_family(family, op):
    assert_right(generated(family, op, 6))


def test_the_list_of_covered_operators_is_that_of_the_launchers():
    assert sorted(COVERED) == LAUNCHERS.ops()


def test_the_list_needs_neither_torch_nor_triton():
    code = "import sys, opdiff.engine.triton; print(sorted({'torch', 'triton'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("op", "x", "words"),
    [
        ("Sin", numbers(FLOAT32, 2), "Sin"),
        ("Softmax", numbers(FLOAT64, 2), "Softmax on float64"),
        ("Transpose", np.ones(2, BY_NAME["float8_e4m3fn"]), "Transpose on float8_e4m3fn"),
    ],
)
def test_what_has_no_kernel_is_refused_at_load(op, x, words):
    with pytest.raises(NotImplementedError, match=words):
        triton_.load(single(op, x).serialized)


@pytest.mark.skipif(not mode.INTERPRETED, reason="there is a GPU")
def test_the_version_says_interpreted():
    assert triton_.version().endswith("interpreted")
