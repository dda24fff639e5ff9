"""The planted faults of accuracy are caught within a few examples, so that a loosened bound fails the build."""

from dataclasses import replace

import pytest
from faults import FAULTS
from planted import hunt

EXAMPLES = 400
SUBSET = [fault for fault in FAULTS if fault.kind in ("relative error", "wrong rounding")]


@pytest.mark.parametrize("fault", SUBSET, ids=str)
def test_the_fault_is_caught(fault):
    assert hunt(fault, seed=0, goes_on=lambda tried: tried < EXAMPLES)


def test_without_a_fault_nothing_is_caught():
    harmless = replace(SUBSET[0], compute=lambda node, inputs, right: right(node, inputs))
    assert hunt(harmless, seed=0, goes_on=lambda tried: tried < 100) is None
