"""One case stands for the forms in which its cause was seen, and for no others."""

from dataclasses import replace

import numpy as np
import pytest
from in_process import example

from opdiff.harness.baseline.case import Case, Stage, Status, read_case
from opdiff.harness.baseline.features import features_of
from opdiff.harness.baseline.match import explains
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.files import write_folder
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.reducing.passes.kin import swapped
from opdiff.harness.reporting.reasons import reasons
from opdiff.harness.triage.causes import Match, Unsaved

RUNTIME = """
import numpy as np
import opdiff.engine

def spoiling(is_wrong):
    def run(model, feeds):
        outputs, node = opdiff.engine.run(model, feeds), model.graph.node[-1]
        attributes = {each.name: each.i for each in node.attribute}
        x = next(iter(feeds.values()), None)
        return [each + 1 for each in outputs] if x is not None and is_wrong(node.op_type, attributes, x) else outputs
    return run

def shared(ops):
    return spoiling(lambda op, attributes, x: op in ops and attributes.get("keepdims") == 0)

sum_and_max = shared(["ReduceSum", "ReduceMax"])
sum_max_and_min = shared(["ReduceSum", "ReduceMax", "ReduceMin"])
max_always = spoiling(lambda op, named, x: op == "ReduceMax" or (op == "ReduceSum" and named.get("keepdims") == 0))
two_on_negatives = spoiling(lambda op, attributes, x: op in ("Abs", "Floor") and (x < 0).any())
any_gelu = spoiling(lambda op, attributes, x: "Gelu" in op and (x < 0).any())
all_on_negatives = spoiling(lambda op, attributes, x: op != "Identity" and (x < 0).any())

def after_floor(model, feeds):
    ops = [node.op_type for node in model.graph.node]
    is_wrong = ops[0] == "Floor" and ops[1:] not in ([], ["Identity"])
    return [each + is_wrong for each in opdiff.engine.run(model, feeds)]

def between_any(model, feeds):
    ops = [node.op_type for node in model.graph.node]
    return [each + (ops[1:-1] == ["Floor"] and "Identity" not in ops) for each in opdiff.engine.run(model, feeds)]

def after_floor_or_neg(model, feeds):
    return [each + (model.graph.node[-1].op_type == "Neg") for each in after_floor(model, feeds)]

by_chance = spoiling(lambda op, attributes, x: op == "Floor" and x.size > 1 and np.prod(x) == 6)
by_length = spoiling(lambda op, attributes, x: op == "Floor" and x.size == 2)

def scaled_product(model, feeds):
    is_wrong = [node.op_type for node in model.graph.node] == ["Mul", "MatMul"] and len(model.graph.initializer) == 1
    is_wrong = is_wrong and model.graph.initializer[0].name in model.graph.node[0].input
    return [each + is_wrong for each in opdiff.engine.run(model, feeds)]

def misinfers_floor(model, feeds):
    first, *others = (node.op_type for node in model.graph.node)
    if first == "Floor" and others in (["Concat"], ["Softmax"], ["Flatten"]):
        raise RuntimeError({"Concat": "ranks differ", "Softmax": "bad axis", "Flatten": "too few dims"}[others[0]])
    return opdiff.engine.run(model, feeds)

"""


def reduction(op):
    return example(f"(float[2] x) => (float y) {{ y = {op} <keepdims = 0> (x) }}", x=[1, 2])


def unary(op):
    return example(f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}", x=[-2])


def chain(op):
    return example(f"(float[1] x) => (float[1] y) {{ f = Floor(x)\n y = {op}(f) }}", x=[1])


@pytest.fixture
def runtime():
    return RUNTIME


@pytest.fixture
def accept(explain):
    return lambda function, failing: explain(function, failing, with_related_forms=True)


def test_a_bug_that_operators_share_is_one_case(explain, accept, project):
    case = accept("sum_and_max", reduction("ReduceSum")).case
    assert dict(reasons(case))["Also in"] == "ReduceMax"
    assert explain("sum_and_max", reduction("ReduceMax")) == Match(case, "runtime:sum_and_max")
    write_folder(project.folder / case.name, {"case.json": case.to_json()})
    assert read_case(project.folder / case.name) == case


def test_a_related_operator_that_breaks_later_is_a_new_finding(explain, accept):
    accept("sum_and_max", reduction("ReduceSum"))
    assert explain("sum_max_and_min", reduction("ReduceMin")).case.ops == ["ReduceMin"]


def test_a_related_operator_that_is_always_wrong_has_a_bug_of_its_own(explain, accept):
    assert accept("max_always", reduction("ReduceSum")).case.signature.also == ()
    assert isinstance(explain("max_always", reduction("ReduceMax")), Unsaved)


def test_distant_operators_share_a_case_only_if_many_fail(explain, accept):
    assert accept("two_on_negatives", unary("Abs")).case.signature.also == ()
    assert {"Floor", "Exp", "Tanh"} <= set(accept("all_on_negatives", unary("Neg")).case.signature.other_ops)


def test_a_fused_operator_shares_the_bug_of_its_part(accept):
    assert "BiasGelu" in accept("any_gelu", unary("Gelu")).case.other_ops


def test_a_neighbour_that_could_be_any_operator_gives_one_case(explain):
    assert explain("after_floor", chain("Exp")).case.ops == ["Floor", "Neg"]
    assert isinstance(explain("after_floor", chain("Tanh")), Match)


def test_a_wrongly_inferred_shape_gives_one_case_whatever_reads_it(explain):
    assert explain("misinfers_floor", chain("Softmax")).case.ops == ["Floor", "Concat"]
    assert isinstance(explain("misinfers_floor", chain("Flatten")), Match)


def test_an_error_reads_the_same_whatever_the_nodes_are_called():
    def message(label, name):
        named = example(f"(float[1] x) => (float[1] y) {{ {label} y = Neg(x) }}", x=[1])
        return Observation("target", named, Judgement(Verdict.ERROR, f"node ({name}_fused) is invalid")).symptom.message

    assert {message("", ""), message("[first]", "first"), message("[n0]", "n0")} == {"node is invalid"}


@pytest.mark.parametrize(
    ("node", "operands", "op"),
    [
        ("GlobalMaxPool(x)", {"x": (1, 1, 3)}, "AveragePool"),
        ("MaxPool <kernel_shape = [2]> (x)", {"x": (1, 1, 3)}, "GlobalLpPool"),
        ('GRU <activations = ["Relu", "Tanh"]> (x, w, r)', {"x": (1, 1, 1), "w": (1, 3, 1), "r": (1, 3, 1)}, "LSTM"),
        ("MatMul(x, w)", {"x": (1, 2), "w": (2, 1)}, "QLinearMatMul"),
        ("LayerNormalization(x, s, b)", {"x": (2,), "s": (2,), "b": (2,)}, "RMSNormalization"),
        ("Transpose(x)", {"x": (1, 2)}, "Reshape"),
    ],
)
def test_a_related_operator_takes_over_the_operands(node, operands, op):
    inputs = ", ".join(f"float{list(shape)} {name}" for name, shape in operands.items())
    feeds = {name: np.ones(shape) for name, shape in operands.items()}
    original = example(f"({inputs}) => (float y) {{ y = {node} }}", **feeds)
    other = swapped(original, original.model.graph.nodes[0], op)
    assert other.model.ops == [op]
    assert other.steps[0]["x"].shape == operands["x"]


def test_a_pattern_is_known_with_the_operands_of_both_nodes_swapped(explain):
    def product(scaling, factors):
        body = f"<float[1] c = {{2}}> {{ s = Mul({scaling})\n y = MatMul({factors}) }}"
        return example(f"(float[1] a, float[1] b) => (float y) {body}", a=[1], b=[1])

    case = explain("scaled_product", product("a, c", "s, b")).case
    for spelling in (product(scaling, factors) for scaling in ("a, c", "c, a") for factors in ("s, b", "b, s")):
        assert case.signature.trigger_in(features_of(spelling)) is not None


def test_neighbours_that_could_be_any_operator_give_one_case(explain):
    def around(first, last):
        return example(f"(float[1] x) => (float[1] y) {{ a = {first}(x)\n f = Floor(a)\n y = {last}(f) }}", x=[2])

    case = explain("between_any", around("ReduceMax", "LpNormalization")).case
    assert case.ops == ["Neg", "Floor"]
    assert explain("between_any", around("Transpose", "Softmax")) == Match(case, "runtime:between_any")


def test_a_stand_in_with_a_bug_of_its_own_is_not_used(explain):
    explain("after_floor_or_neg", unary("Neg"))
    assert explain("after_floor_or_neg", chain("Exp")).case.ops == ["Floor", "Abs"]


@pytest.mark.parametrize(("bug", "is_spared"), [("by_chance", False), ("by_length", True)])
def test_a_longer_tensor_that_passes_narrows_a_case_only_if_values_do_not_decide(explain, bug, is_spared):
    pair, four = (
        example(f"(float[{len(x)}] x) => (float[n] y) {{ y = Floor(x) }}", x=x) for x in ([2, 3], [2, 3, 1, 1])
    )
    assert explain(bug, pair).case.signature.spares(features_of(four)) == is_spared


def test_a_case_that_was_cut_short_covers_only_what_was_shown():
    def floor(*shape):
        failing = example(f"(float{list(shape)} x) => (float y) {{ y = Floor(x) }}", x=np.ones(shape))
        return Observation("my:run", failing, Judgement(Verdict.VALUE))

    case = Case("floor", "my:run", "", Signature.of(floor(2)), ["Floor"])
    for stage, covered in ((Stage.GENERALIZED, [True, True, True]), (Stage.UNREDUCED, [True, False, False])):
        assert [
            explains(replace(case, stage=stage, status=Status.ACCEPTED), each)
            for each in (floor(2), floor(64), floor(2, 2))
        ] == covered
