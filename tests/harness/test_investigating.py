"""From one failing graph to its causes, on a toy runtime with several bugs."""

from dataclasses import replace

import pytest
from in_process import Explainer, example, running

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.budget import UNLIMITED
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.verdicts import PASSED, Judgement, Verdict
from opdiff.harness.reducing.passes.candidates import Candidate, validate, with_graph
from opdiff.harness.reducing.passes.sizes import shorter_axes
from opdiff.harness.reducing.passes.structure import fewer_options
from opdiff.harness.reducing.predicate import Predicate
from opdiff.harness.reducing.search import reduce
from opdiff.harness.triage.causes import Match, Unsaved
from opdiff.harness.triage.isolate import culprits, has_stray_node

RUNTIME = """
import itertools, os, toy_runtime

calls = itertools.count()

def two_nodes(model, feeds):
    return toy_runtime._run(model, feeds, toy_runtime.KERNELS | {"Neg": lambda x: x, "Floor": lambda x: x + 1})

def chains(model, feeds):
    ops = " ".join(node.op_type for node in model.graph.node)
    if "Abs Neg Floor" in ops:
        raise RuntimeError("cannot fuse")
    return [each + ("Abs Neg" in ops) for each in toy_runtime.right(model, feeds)]

def rounded_then_wrong(model, feeds):
    return toy_runtime._run(model, feeds, toy_runtime.KERNELS | {"Neg": lambda x: x * -1.001})

def slight_and_fused(model, feeds):
    ops = " ".join(node.op_type for node in model.graph.node)
    return [each + 9 * ("Neg Floor" in ops) for each in rounded_then_wrong(model, feeds)]

def always_off(model, feeds):
    return [each + 1 for each in toy_runtime.right(model, feeds)]

def dies_when_exposed(model, feeds):
    return os.abort() if len(model.graph.output) > 1 else toy_runtime.right(model, feeds)

def tripped(model, feeds):
    if os.path.exists("trip"):
        os.remove("trip")
        os.abort()
    return toy_runtime.right(model, feeds)

def once(model, feeds):
    return [each + (next(calls) == 0) for each in toy_runtime.right(model, feeds)]
"""
CHAIN = "(float[2] x) => (float[2] y) { a = Abs(x)\n n = Neg(a)\n f = Floor(n)\n y = Ceil(f) }"


@pytest.fixture
def causes(project, monkeypatch):
    (project.folder / "runtime.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)
    failing = example(CHAIN, x=[1, 2])
    with running() as runner:
        yield lambda name: Explainer(runner).causes(name, failing)


def summary(found):
    return [(each.case.ops, each.case.verdict) for each in found if isinstance(each, Unsaved)]


def test_each_bug_of_a_graph_becomes_a_case(causes):
    assert summary(causes("runtime:two_nodes")) == [(["Neg"], "value"), (["Floor"], "value")]


def test_a_wrong_value_in_a_part_does_not_stand_in_for_a_refusal_of_the_whole(causes):
    assert (["Abs", "Neg", "Floor"], "error") in summary(causes("runtime:chains"))


def test_edits_of_lengths_keep_extreme_numbers_in_range():
    sliced = example(
        "(float[0] x, int64[1] s, int64[1] e) => (float[0] y) { y = Slice(x, s, e) }", x=[], s=[0], e=[2**63 - 1]
    )
    assert max(candidate.steps[0]["e"].max() for candidate in shorter_axes(sliced, PASSED)) == 2**63 - 1


def test_no_edit_takes_a_local_function_to_an_opset_that_has_no_body_for_it():
    [rolled] = generate([Recipe("node", "opdiff::Roll", 0, 0)], Scope())

    def at(opset):
        return validate(
            Candidate(replace(rolled.model, opsets=rolled.model.opsets | {"": opset}), rolled.steps), rolled
        )

    assert at(14).serialized
    assert at(13) is None


def test_no_edit_parts_attentions_past_from_its_present():
    text = '(float[1, 1, 1, 1] x) => (float y, float k, float v) { y, k, v = Attention(x, x, x, "", x, x) }'
    cached = example(text, opset=23, x=[[[[1]]]])
    edited = filter(None, (validate(candidate, cached) for candidate in fewer_options(cached, PASSED)))
    nodes = [each.model.graph.nodes[0] for each in edited]
    assert {(len(node.inputs), len(node.outputs)) for node in nodes} == {(6, 3), (3, 1)}


def test_a_result_becomes_the_first_operand_of_a_commutative_node():
    pattern = example("(float[1] x, float[1] w) => (float[1] y) { n = Neg(x)\n y = Mul(w, n) }", x=[1], w=[1])
    failure = Observation("target", pattern, Judgement(Verdict.CRASH))
    reduced = reduce(
        failure, lambda each: replace(failure, example=each) if each.model.ops == ["Neg", "Mul"] else None, UNLIMITED
    )
    assert reduced.example.model.graph.nodes[1].inputs == ("n", "w")


def test_a_slight_error_accounts_for_a_gross_one_only_if_that_follows_from_it(causes):
    assert summary(causes("runtime:rounded_then_wrong")) == [(["Neg"], "value")]
    assert summary(causes("runtime:slight_and_fused")) == [(["Neg"], "value"), (["Neg", "Floor"], "value")]


def test_a_failure_that_never_recurs_is_a_flaky_case(causes):
    assert [(each.case.flaky, each.case.recurs) for each in causes("runtime:once")] == [(True, False)]


def test_a_flaky_case_explains_only_flaky_failures_and_any_model_only_after_several(causes, project):
    def once(op):
        (project.folder / "trip").touch()
        return explainer.causes("runtime:tripped", example(f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}", x=[1]))[0]

    with running() as runner:
        explainer = Explainer(runner)
        first = once("Neg")
        assert once("Neg") == Match(first.case, "runtime:tripped")
        assert explainer.known.case_for(first.failure) is None
        assert [once(op).case.signature.ops for op in ("Abs", "Floor", "Ceil")] == [{"Abs"}, {"Floor"}, set()]


def test_a_crash_with_the_intermediates_exposed_is_a_failure(causes):
    recorded = []
    with running() as runner:
        has_stray_node(Runner(runner.workers, recorded.append), "runtime:dies_when_exposed", example(CHAIN, x=[1, 2]))
    assert [each.verdict for each in recorded] == ["crash"]


def test_a_graph_has_as_many_culprits_as_it_has_wrong_nodes(causes):
    chain = example(
        "(float[1] v0) => (float[1] v6) {" + " ".join(f"v{n + 1} = Abs(v{n})" for n in range(6)) + "}", v0=[1]
    )
    with running() as runner:
        assert len(list(culprits(Predicate(runner, runner.run("runtime:always_off", chain)), UNLIMITED))) == 6


def test_an_edit_that_defines_a_value_twice_is_no_example():
    plain = example("(float[1] x) => (float[1] y, float[1] z) { y = Neg(x)  z = Abs(y) }", x=[1])
    first, second = plain.model.graph.nodes
    assert validate(with_graph(plain, nodes=(first, second, second)), plain) is None
