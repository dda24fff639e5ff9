"""Packs and encores save loads, and lose no failure."""

from collections import defaultdict

import numpy as np
import onnx
import pytest
from in_process import example, fuzz_here

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.baseline.known import Known
from opdiff.harness.judging.answers import judge_answer
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.packs import grouped, is_packable, named_in, packed, unpacked
from opdiff.harness.running.bench import Bench
from opdiff.harness.running.explorer import explore
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.pools import Pool
from opdiff.harness.running.schedule import Schedule
from opdiff.harness.running.shard import Shard
from opdiff.harness.triage.triage import Triage

RUNTIME = """
import numpy, time, types
from onnx.reference import ReferenceEvaluator

def backend(spoil):
    def prepare(model, device="CPU"):
        time.sleep(0.02)
        ops, runs = [node.op_type for node in model.graph.node], []
        with open("loads", "a") as file:
            print(len(ops), file=file)
        evaluator = ReferenceEvaluator(model)
        names = [each.name for each in model.graph.input if each.name not in {c.name for c in model.graph.initializer}]
        def run(inputs):
            runs.append(inputs)
            feeds = inputs if isinstance(inputs, dict) else dict(zip(names, inputs))
            return spoil(ops, len(runs), evaluator.run(None, feeds))
        return types.SimpleNamespace(run=run)
    return types.SimpleNamespace(prepare=prepare)

def refuse(why="no"):
    raise ValueError(why)

right = backend(lambda ops, runs, ys: ys)
refuses_ceil = backend(lambda ops, runs, ys: refuse() if "Ceil" in ops else ys)
refuses_many = backend(lambda ops, runs, ys: refuse() if len(ops) > 4 else ys)
spoils_many = backend(lambda ops, runs, ys: [y + (len(ops) > 4) for y in ys])
spoils_infinities = backend(lambda ops, runs, ys: [numpy.nan_to_num(y, nan=numpy.nan) for y in ys])
refuses_later_runs = backend(lambda ops, runs, ys: refuse() if runs > 3 else ys)
spoils_later_runs = backend(lambda ops, runs, ys: [y + (runs > 3) for y in ys])
"""
OPS = ("Floor", "Ceil", "Neg")


@pytest.fixture
def explored(project, monkeypatch):
    (project.folder / "slow.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)

    def run(function, recipes, **settings):
        name, scope, results = f"slow:{function}", Scope(min_opset=13, dtypes=frozenset([np.dtype("f")])), []
        bench = Bench(Plan(targets=[name], **settings))
        with bench.judge:
            while recipes:
                results.append(explore(bench, Shard(scope, [name], Known(), recipes)))
                recipes = results[-1].unfinished
        assert not [fault for each in results for fault in each.tally.faults]
        failures = [cause.failure.example for each in results for f in each.failures for cause in f.causes]
        loads = list(map(int, (project.folder / "loads").read_text().split()))
        return sum(each.tally.families.total() - each.tally.encores for each in results), failures, loads

    return run


NODES = [Recipe("node", OPS[number % 3], 0, number) for number in range(60)]
ENCORES = [Recipe("node", "Floor", 0, number, encore) for number in range(12) for encore in range(1, 6)]


def test_a_slow_target_loads_far_fewer_models_than_it_judges(explored):
    count, failures, loads = explored("right", NODES, seconds=600)
    assert (count, failures) == (60, []) and len(loads) < 35 and 1 in loads[1:] and max(loads) <= Scope.max_nodes


def test_a_run_of_so_many_examples_has_no_packs(explored):
    assert max(explored("right", NODES[:12], examples=12)[2]) <= 2


def test_a_failure_in_a_pack_is_reported_as_its_own_example(explored):
    count, failures, _ = explored("refuses_ceil", NODES, seconds=600)
    assert count == 60 and len(failures) == 20 and all(each.model.ops[0] == "Ceil" for each in failures)


@pytest.mark.parametrize("function", ["refuses_many", "spoils_many"])
def test_a_failure_of_a_pack_alone_is_not_lost(explored, function):
    _, failures, _ = explored(function, NODES, seconds=600)
    assert failures and all(len(each.model.graph.nodes) > 4 for each in failures)


def test_encores_share_a_load_and_a_failure_of_their_row_alone_is_not_lost(explored):
    count, failures, loads = explored("right", ENCORES, examples=60)
    assert (count, failures) == (60, []) and len(loads) < 45
    assert {len(each.steps) for each in explored("spoils_later_runs", ENCORES, examples=60)[1]} == {5}


def test_a_timed_run_gives_a_slow_targets_models_their_edge_values_and_stops_at_the_first_failure(explored):
    _, failures, loads = explored("spoils_infinities", NODES[:30], seconds=600)
    models = [each.serialized for each in failures]
    assert len(models) >= 10 and len({id(each.model) for each in failures}) == len(models) and len(loads) < 70
    assert len(explored("spoils_infinities", NODES[:30], examples=30)[1]) < 5


@pytest.mark.parametrize("function", ["refuses_later_runs", "spoils_later_runs"])
def test_a_timed_run_loses_no_failure_of_a_later_run_and_loads_no_model_for_each(explored, function):
    _, failures, loads = explored(function, NODES[:8], seconds=600)
    assert failures and all(len(each.steps) > 3 for each in failures) and len(loads) < 45


def test_an_error_that_names_a_value_tells_the_member():
    members = list(range(12))
    assert named_in("Node 'p11_v2' of group_p3_x0, not step1_ or p40_v1", members) == [3, 11]


def test_a_pack_is_a_valid_model_that_gives_each_member_its_own_answer():
    recipes = [Recipe("node", op, 0, n) for op in ("Add", "Softmax", "Transpose", "Relu") for n in range(25)]
    drawn = generate(recipes, Scope(max_opset=21, dtypes=frozenset([np.dtype("f")])))
    groups = list(grouped([each for each in drawn if each and is_packable(each)], 32, 48))
    assert max(map(len, groups)) > 8 and any(len(each.steps) > 1 for group in groups for each in group)
    with Judge(timeout=600) as judge:
        for members in groups:
            pack = packed(members)
            onnx.checker.check_model(pack.proto, full_check=True)
            for member, answer in zip(members, unpacked(members, judge.ask("onnxruntime", pack)), strict=True):
                assert not judge_answer(member, answer, judge.target("onnxruntime")).verdict.is_finding


def test_a_member_keeps_its_operators_version():
    members = [example("(float[1] x) => (float[1] y) { y = Softmax<axis = 0>(x) }", n, x=[1]) for n in (11, 12, 13, 20)]
    opsets = [sorted(each.model.opsets[""] for each in group) for group in grouped(members, 32, 48)]
    assert sorted(opsets) == [[11, 12], [13, 20]]


def test_a_long_run_repeats_models_with_other_contents_and_a_short_one_does_not():
    recipes = Schedule(Plan(ops=["Add"], families=["node"], examples=1000), Scope()).recipes(0, 1000)
    assert len(set(recipes)) == 1000 and not any(each.encore for each in recipes[:400])
    examples = generate(recipes[400:500], Scope())
    assert len({each.serialized for each in examples}) < 60 and len({repr(each.steps) for each in examples}) > 80


def test_triage_on_a_slow_target_still_gives_one_small_case(project, monkeypatch):
    wrong = "wrong = backend(lambda ops, runs, ys: [y + (op == 'Ceil') for y, op in zip(ys, ops + ops)])"
    (project.folder / "slow.py").write_text(RUNTIME + wrong)
    monkeypatch.chdir(project.folder)
    plan = Plan(targets=["slow:wrong"], only=["Ceil"], dtypes=["float32"], families=["node"], seconds=600)
    with Pool(Bench(plan)) as pool:
        report = fuzz_here(plan, pool, until_red=True)
    assert [entry.ops for entry in report.entries("new")] == [["Ceil"]]
    assert max(map(int, (project.folder / "loads").read_text().split())) > 2


def test_a_known_failure_on_some_contents_does_not_end_a_models_encores(explored, monkeypatch):
    judged, verdict = defaultdict(list), Judge.verdict

    def spy(self, name, example, *more, **options):
        judgement = verdict(self, name, example, *more, **options)
        judged[example.model.graph.nodes].append(judgement.verdict.is_finding)
        return judgement

    monkeypatch.setattr(Judge, "verdict", spy)
    monkeypatch.setattr(Known, "case_for", lambda *_, **__: "a case")
    monkeypatch.setattr(Triage, "at_first_sight", lambda *_: [])
    explored("spoils_infinities", NODES[:30], seconds=600)
    after_failures = [row[row.index(True) + 1 :] for row in judged.values() if True in row[1:]]
    assert sum(False in each for each in after_failures) >= 8 and max(map(sum, judged.values())) <= 3
