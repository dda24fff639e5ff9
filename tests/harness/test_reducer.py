"""The reducer and its passes, on targets that are only a rule."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from in_process import example

from opdiff.engine.example import complete
from opdiff.engine.ir.dtypes import FLOAT32, INT64
from opdiff.engine.ir.proto import from_proto
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.baseline.features import features_of
from opdiff.harness.budget import UNLIMITED
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import PASSED, Judgement, Verdict
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reducing.passes.candidates import Candidate, validate, with_leaf, with_node
from opdiff.harness.reducing.passes.kin import swapped
from opdiff.harness.reducing.passes.retyping import retyped
from opdiff.harness.reducing.passes.structure import alone
from opdiff.harness.reducing.predicate import Predicate
from opdiff.harness.reducing.search import reduce
from opdiff.harness.triage.generalize import Generalization

WRONG = Judgement(Verdict.VALUE)


def with_ml(text, version=2, **feeds):
    header = f'<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": {version}]> g '
    return complete(from_proto(onnx.parser.parse_model(header + text)), [feeds])


class Rule:
    """A target that fails wherever a rule holds for its first input."""

    def __init__(self, rule):
        self.rule, self.asked, self.workers = rule, [], Workers()

    def run(self, name, example, *_, **__):
        self.asked.append(x := next(iter(example.steps[0].values())))
        return Observation(name, example, WRONG if self.rule(x) else PASSED)


def predicate_of(rule, dtype="float", x=1):
    failure = Observation("t:run", example(f"({dtype}[1] x) => ({dtype}[1] y) {{ y = Abs(x) }}", x=[x]), WRONG)
    return Predicate(Rule(rule), failure)


@pytest.mark.parametrize(("least", "reached"), [(257, 257), (2**24 + 1, 2**24 + 1), (3 * 10**12, 2**42)])
def test_a_large_number_shrinks_in_few_steps(least, reached):
    predicate = predicate_of(lambda x: x.max() >= least, "int64", 2**62 - 12345)
    [[x]] = reduce(predicate.original, predicate.fails_alike, UNLIMITED).example.steps[0].values()
    assert least <= x <= reached and len(predicate.runner.asked) < 100


def test_a_failure_that_lasts_is_tried_at_few_sizes_and_one_that_ends_is_still_bounded():
    lasting, ending = predicate_of(lambda x: True), predicate_of(lambda x: x.size < 8)
    assert not Generalization(lasting, UNLIMITED).signature().unless
    assert 0 < sum(x.size > 1 for x in lasting.runner.asked) < 8
    unless = Generalization(ending, UNLIMITED).signature().unless
    assert any(each.name == "elements" and 8 <= each.at_least <= 16 for features in unless for each in features)


def test_a_node_that_is_taken_out_of_its_graph_keeps_named_dims():
    text = "(float[n,2] x) => (float[?,2] z) { y = Concat<axis = 0>(x, x) v = Neg(x) z = Concat<axis = 0>(y, v) }"
    first, second = (example(text, x=np.ones((length, 2))) for length in (1, 3))
    both = type(first)(first.model, first.steps + second.steps)
    inputs = validate(alone(both, both.model.graph.nodes[2:], both.values), both).model.graph.inputs
    assert {name: list(map(str, each.dims)) for name, each in inputs.items()} == {"y": ["d2_6", "2"], "v": ["n", "2"]}


def test_a_relative_without_inputs_is_no_stand_in():
    own = example("(float[1] x) => (float[1] y) { y = RandomUniformLike(x) }", x=[1])
    assert swapped(own, own.model.graph.nodes[0], "RandomUniform") is None


def test_a_list_that_is_named_by_its_type_is_tried_in_another():
    own = with_ml(
        "(float[1] x) => (int64[1] y) { y = ai.onnx.ml.LabelEncoder<keys_floats = [1.0], values_int64s = [5]>(x) }",
        x=np.ones(1, FLOAT32),
    )
    others = filter(None, (validate(candidate, own) for candidate in retyped(own, INT64, FLOAT32)))
    assert any(each.values[0]["y"].dtype == FLOAT32 and each.values[0]["y"].value == 5 for each in others)


def until_plain(failing, holds):
    def test(edited):
        return Observation("t:run", edited, WRONG) if holds(edited) else None

    return reduce(test(failing), test, UNLIMITED).example


@pytest.mark.parametrize("op", ["TreeEnsembleClassifier", "TreeEnsembleRegressor"])
def test_a_forest_shrinks_to_the_branch_that_matters(op):
    def modes(each):
        return each.model.graph.nodes[0].attributes.get("nodes_modes", ())

    drawn = generate([Recipe("node", f"ai.onnx.ml::{op}", 0, number) for number in range(40)], Scope())
    forests = [each for each in drawn if len(modes(each)) > 12 and "BRANCH_GT" in modes(each)][:2]
    reduced = [modes(until_plain(each, lambda edited: "BRANCH_GT" in modes(edited))) for each in forests]
    assert reduced == [("BRANCH_GT", "LEAF", "LEAF")] * 2


def test_a_key_becomes_plain_in_the_input_and_in_the_table_at_once():
    own = with_ml(
        """(string[1] x) => (int64[1] y)
        { y = ai.onnx.ml.LabelEncoder<keys_strings = ["x", "two words"], values_int64s = [7, 5]>(x) }""",
        x=np.array(["two words"], object),
    )
    reduced = until_plain(own, lambda edited: edited.expected()[0].tolist() == [5])
    assert [each.tolist() for each in reduced.steps[0].values()] == [["a"]]
    assert reduced.model.graph.nodes[0].attributes == {"keys_strings": ("a",), "values_int64s": (5,)}


@pytest.mark.parametrize(("keys", "is_repeated"), [("1, 1", True), ("1, 2", False)])
def test_a_repeated_key_is_a_feature(keys, is_repeated):
    node = f"y = ai.onnx.ml.LabelEncoder<keys_int64s = [{keys}], values_int64s = [5, 6]>(x)"
    own = with_ml(f"(int64[1] x) => (int64[1] y) {{ {node} }}", version=4, x=np.ones(1, INT64))
    assert any(each.name == "repeated key" for each in features_of(own).features) == is_repeated


@pytest.mark.parametrize(
    ("node", "shape"), [("Squeeze(x, i)", (1, 1)), ("Squeeze(x, i)", ()), ("Unsqueeze(x, i)", (1, 1))]
)
def test_no_edit_gives_a_list_a_rank_that_runtimes_may_refuse(node, shape):
    own = example(f"(float[1] x, int64[1] i) => (float y) {{ y = {node} }}", x=[1], i=[0])
    edits = [with_leaf(own, "i", lambda array, each=each: array.reshape(each)) for each in ((1,), shape)]
    assert [bool(validate(each, own)) for each in edits] == [True, False]


def test_no_edit_gives_a_later_resize_both_scales_and_sizes():
    text = "(float[1] x, float[0] none, int64[1] sizes) => (float[2] y) { y = Resize(x, none, none, sizes) }"
    header = '<ir_version: 8, opset_import: ["": 11]> g '
    feeds = {"x": np.ones(1, FLOAT32), "none": np.ones(0, FLOAT32), "sizes": np.array([2])}
    own = complete(from_proto(onnx.parser.parse_model(header + text)), [feeds])
    moved = [Candidate(replace(own.model, opsets={"": opset}), own.steps) for opset in (12, 13)]
    assert [bool(validate(each, own)) for each in moved] == [True, False]


def test_no_edit_leaves_a_variadic_output_without_a_name():
    own = example("(float[3] x) => (float[1] a) { a, b, c = Split<num_outputs = 3>(x) }", x=[1, 2, 3])
    [node] = own.model.graph.nodes
    edits = [with_node(own, node, replace(node, outputs=("a", name, "c"))) for name in ("d", "")]
    assert [bool(validate(each, own)) for each in edits] == [True, False]
