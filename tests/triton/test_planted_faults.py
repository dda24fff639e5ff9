"""Each fault is an edit to a kernel's source, which generated examples have to catch."""

import inspect
import runpy

import pytest
from triton_tools.judging import generated, judge

from opdiff.engine.triton.ops import arithmetic, attention_core, rotary, softmax
from opdiff.harness.judging.verdicts import Verdict

FAULTS = {
    "missing tail mask": (
        (softmax, "softmax_kernel", "node", "Softmax"),
        "first = tl.where(first_inside, load(x + offsets, first_inside), -INFINITY)",
        "first = load(x + offsets, first_inside)",
    ),
    "floor division": (
        (arithmetic, "binary_kernel", "intdiv", "Div"),
        "a // b if",
        "(a - _floored_remainder(a, b)) // b if",
    ),
    "wrong rotary pairing": (
        (rotary, "rotary_kernel", "rotary", "RotaryEmbedding"),
        " if INTERLEAVED else ",
        " if False else ",
    ),
    "cache offset off by one": (
        (attention_core, "append_kernel", "gqa", "com.microsoft::GroupQueryAttention"),
        "tl.load(starts + batch, inside, other=0)",
        "tl.maximum(tl.load(starts + batch, inside, other=0) - 1, 0)",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_caught(fault, tmp_path, monkeypatch):
    (module, kernel, family, op), right, wrong = FAULTS[fault]
    source = inspect.getsource(getattr(module, kernel).fn)
    assert right in source
    # Triton reads a kernel's source from its file.
    path = tmp_path / "faulty.py"
    path.write_text(source.replace(right, wrong))
    faulty = runpy.run_path(path, vars(module))[kernel]

    with monkeypatch.context() as patch:
        patch.setattr(module, kernel, faulty)
        caught = next((each for each in generated(family, op, 20) if judge(each).verdict == Verdict.VALUE), None)
    assert caught is not None
    assert judge(caught).verdict == Verdict.PASS
