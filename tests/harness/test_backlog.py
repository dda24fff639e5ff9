"""How a timed run spends its time on a target that is slow, or that has more bugs than there is time for."""

import math
from collections import Counter
from dataclasses import replace

import pytest
from in_process import example
from toy_project import BUGGY

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe
from opdiff.harness.running.backlog import Backlog
from opdiff.harness.running.bench import release
from opdiff.harness.triage.causes import Hit, Lead
from opdiff.harness.judging.compare import Judgement, Verdict
from opdiff.harness.running.explorer import explore
from opdiff.harness.running.plan import Plan
from opdiff.harness.reducing.search import Failure
from opdiff.harness.running.screening import Screen, draws_worth
from opdiff.harness.reporting.tally import Explored, Shard
from opdiff.oracles.process import Worker
from opdiff.oracles.targets import parse


def unary(op, dtype="float", x=1):
    return example(f"({dtype}[1] x) => ({dtype}[1] y) {{ y = {op}(x) }}", x=[x])


def lead(op, verdict=Verdict.VALUE):
    return Lead("target", Failure(unary(op), Judgement(verdict)), None)


def holding(*leads):
    backlog = Backlog(200)
    assert list(backlog.update(Explored(causes=list(leads)), {})) == []
    return backlog


def test_each_kind_of_failure_gets_a_turn_before_any_gets_two():
    backlog = holding(lead("Exp", Verdict.ERROR), lead("Neg"), lead("Neg"), lead("Neg"), lead("Abs"))
    ops = [each.failure.example.model.ops[0] for each in iter(lambda: backlog.take(0), None)]
    assert ops == ["Neg", "Abs", "Exp", "Neg", "Neg"]


def test_reducing_waits_until_exploring_has_had_its_share():
    backlog = Backlog(200)
    list(backlog.update(Explored(seconds=10, reducing=6), {}))
    assert not backlog.may_reduce(0.9)
    list(backlog.update(Explored(families=Counter(node=2000)), {}))
    assert (backlog.may_reduce(0.1), backlog.may_reduce(0.9)) == (False, True)


def test_failures_that_an_optimizer_inherits_get_half_the_share():
    inherited, own = replace(lead("Neg"), inherited=True), lead("Abs")
    backlog = holding(inherited, own)
    list(backlog.update(Explored(families=Counter(node=2000), seconds=10, reducing=3), {}))
    assert [backlog.take(0), backlog.take(0), backlog.take(1)] == [own, None, inherited]


def test_the_more_leads_wait_the_less_time_each_gets():
    assert holding(lead("Neg"), lead("Abs")).allowance(600, 0.5) < holding(lead("Neg")).allowance(600, 0.5)


def test_what_is_left_is_named():
    assert holding().summary() == ""
    assert "2 more failures, in Neg, Abs" in holding(lead("Neg"), lead("Abs")).summary()


def test_a_postponed_failure_becomes_a_case_that_explains_its_like(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def run(recipes, **settings):
        return explore(Shard("backlog", Plan(), Scope(), [BUGGY], {}, recipes, math.inf, **settings))

    try:
        explored = run([Recipe("node", "Neg", 0, number) for number in range(12)], postpones=True)
        backlog = holding(*explored.causes)
        followed = run([], lead=backlog.take(0))
    finally:
        release("backlog")
    assert {type(each) for each in explored.causes} == {Lead}
    [finding] = followed.causes
    assert finding.case.ops == ["Neg"]
    assert set(backlog.update(followed, {BUGGY: [finding.case]})) == {Hit(finding.case.name, BUGGY)}


def test_a_slow_target_gets_what_it_has_not_seen_and_does_not_refuse():
    screen = Screen()
    for op in ("Neg", "Abs", "Floor"):
        screen.learn(unary(op), was_telling=True)
        screen.learn(unary(op, "float16"), was_telling=False)
    assert screen.worth(unary("Neg", x=-1)) > screen.worth(unary("Neg"))
    assert screen.worth(unary("Ceil", "double")) > screen.worth(unary("Ceil", "float16"))
    assert (draws_worth(0.001), draws_worth(0.05)) == (1, 6)


@pytest.mark.parametrize(("reuse", "loads"), [(True, [1, 1, 2, 3]), (False, [1, 2, 3, 4])])
def test_a_model_is_loaded_once_for_consecutive_runs_only_on_request(project, monkeypatch, reuse, loads):
    (project.folder / "counting.py").write_text(
        "import itertools, types, numpy\n"
        "loads = itertools.count(1)\n"
        "def prepare(model, device='CPU'):\n"
        "    number = next(loads)\n"
        "    return types.SimpleNamespace(run=lambda inputs: [numpy.array(number)])\n"
    )
    monkeypatch.chdir(project.folder)
    worker = Worker(parse("backend=counting"), 2**32)
    try:
        examples = [unary("Neg"), unary("Neg", x=2), unary("Abs"), unary("Neg")]
        assert [int(worker.run(each.serialized, each.steps, 60, reuse).outputs[0][0]) for each in examples] == loads
    finally:
        worker.close()
