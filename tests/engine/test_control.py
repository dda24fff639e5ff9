"""If, Loop, Scan and sequences."""

import numpy as np
import onnx
import pytest

from opdiff.engine import InvalidModel, UnsupportedModel, run
from opdiff.engine.inference.shapes import analyse


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> g {text}')


def shown(model):
    return {name: str(each) for name, each in analyse(model).values.items()}


def loop(inputs, body):
    return parsed(f"""(float[n, 2] x, bool go) => (float[?, ?] y, int64[?] steps)
        <int64 three = {{3}}, bool yes = {{1}}> {{
        size = Size(x)
        y, steps = Loop({inputs}, x) <body = b (int64 i, bool c, float[?, ?] v) => (bool d, float[?, ?] w, int64 j) {{
            j = Identity(i) {body} }}> }}""")


FEEDS = {"x": np.ones((1, 2), np.float32), "go": np.array(True)}


def test_a_carried_dim_that_changes_is_not_claimed():
    model = loop("size, yes", "d = Identity(c) w = Concat<axis=0>(v, x)")
    assert shown(model) == {"size": "int64[]", "y": "float32[unk__0, 2]", "steps": "int64[2*n]"}
    assert run(model, FEEDS)[0].shape == (3, 2)


def test_a_loop_that_may_stop_early_has_no_known_length():
    assert shown(loop("three, yes", "d = And(c, go) w = Neg(v)"))["steps"] == "int64[unk__0]"


def test_a_for_loop_ignores_the_bodys_condition():
    assert run(loop('three, ""', "d = Not(yes) w = Neg(v)"), FEEDS)[1].tolist() == [0, 1, 2]


def test_an_endless_loop_is_declined():
    with pytest.raises(UnsupportedModel, match="limit of 20,000 turns"):
        run(loop('"", go', "d = Identity(c) w = Identity(v)"), FEEDS)


def test_a_carried_value_keeps_its_dtype():
    with pytest.raises(InvalidModel, match="one type"):
        shown(loop("three, go", "d = Identity(c) w = Cast<to=7>(v)"))


def test_a_loop_lists_its_condition_even_to_omit_it():
    body = "b (int64 i, bool c) => (bool d, int64 j) { d = Identity(c) j = Identity(i) }"
    assert shown(parsed(f'(int64 m) => (int64[?] y) {{ y = Loop(m, "") <body = {body}> }}')) == {"y": "int64[unk__0]"}
    with pytest.raises(InvalidModel, match="2 must be listed"):
        shown(parsed(f"(int64 m) => (int64[?] y) {{ y = Loop(m) <body = {body}> }}"))


def branches(then):
    return parsed(f"""(float[2, 3] x, bool c) => (float[?, ?] y) <int64[1] zero = {{0}}> {{
        y = If(c) <then_branch = t () => (float[?, ?] a) {{ {then} }},
                   else_branch = e () => (float[?, ?] b) {{ b = Neg(x) }}> }}""")


def test_if_gives_what_holds_for_both_branches():
    assert shown(branches("a = Concat<axis=1>(x, x)")) == {"y": "float32[2, unk__0]"}


def test_a_branch_may_need_other_shapes_but_not_be_malformed():
    assert shown(branches("a = Squeeze(x, zero)")) == {"y": "float32[2, 3]"}
    with pytest.raises(InvalidModel, match="axis is missing"):
        shown(branches("a = Concat(x, x)"))


def test_items_of_a_sequence_need_not_share_a_dim():
    model = parsed("""(float[n, 3] x, int64[k] parts, int64 i, int64 j) => (float[?, ?] a, float[?, ?] b) {
        s = SplitToSequence(x, parts) a = SequenceAt(s, i) b = SequenceAt(s, j) }""")
    assert shown(model) == {"s": "sequence(float32[?, 3])", "a": "float32[unk__0, 3]", "b": "float32[unk__1, 3]"}


def test_known_items_keep_their_formulas():
    model = parsed("""(float[n] x, float[m] z) => (float[?] y) {
        e = SequenceEmpty() s = SequenceInsert(e, x) t = SequenceInsert(s, z) y = ConcatFromSequence<axis=0>(t) }""")
    assert shown(model)["y"] == "float32[m + n]"


def test_the_tensor_in_an_optional_must_fit_its_declared_shape():
    def run_with(length):
        branch = f"b () => (optional(float[{length}]) o) {{ o = Optional(x) }}"
        body = f"y = If <then_branch = {branch}, else_branch = {branch}> (c)"
        text = f'<ir_version: 10, opset_import: ["": 20]> g (bool c, float[n] x) => (optional(float[m]) y) {{ {body} }}'
        return run(onnx.parser.parse_model(text), {"c": np.array(True), "x": np.ones(2, np.float32)})

    assert run_with(2)[0].tolist() == [1, 1]
    with pytest.raises(InvalidModel, match=r"needs shape \[3\]"):
        run_with(3)
