"""How a timed run spends its time on a target that is slow, or that has more bugs than there is time for."""

from dataclasses import replace

import pytest
from in_process import example

from opdiff.harness.baseline.failure import Failure
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.running.backlog import Backlog
from opdiff.harness.running.screening import Screen, draws_worth
from opdiff.harness.triage.finding import pending
from opdiff.oracles.process import Worker
from opdiff.oracles.targets import parse


def unary(op, dtype="float", x=1):
    return example(f"({dtype}[1] x) => ({dtype}[1] y) {{ y = {op}(x) }}", x=[x])


def record(op, verdict=Verdict.VALUE, x=1, isolated=True, dtype="float"):
    return pending(Judge(), Failure("shapes", unary(op, dtype, x), Judgement(verdict)), isolated=isolated)


def holding(*records):
    backlog = Backlog()
    for each in records:
        backlog.add(each)
    return backlog


def test_each_kind_of_failure_gets_a_turn_before_any_gets_two():
    backlog, ops = holding(record("Exp", Verdict.ERROR), record("Neg"), record("Neg", x=2), record("Abs")), []
    while taken := backlog.take():
        ops += taken.case.ops
        backlog.remove(taken)
    assert ops == ["Neg", "Abs", "Exp", "Neg"]


def test_two_jobs_never_reduce_one_kind_and_a_lost_job_gives_its_record_back():
    backlog = holding(record("Neg"), record("Neg", x=2))
    first = backlog.take()
    assert backlog.take() is None
    backlog.put_back()
    assert backlog.take() is first


def test_only_isolating_and_a_crowded_kind_cannot_wait():
    assert holding(record("Neg")).take(may_reduce=False) is None
    assert holding(record("Neg"), record("Abs", isolated=False)).take(may_reduce=False).case.ops == ["Abs"]
    assert holding(*(record("Neg", x=x) for x in range(3))).take(may_reduce=False)


def test_with_a_long_queue_a_reduction_makes_way_and_its_next_turn_is_longer():
    backlog = holding(*(record("Neg", x=x) for x in range(30)))
    turns = []
    while taken := backlog.take():
        turns.append(backlog.turn_for(taken))
        backlog.remove(taken, seconds=2)
    assert turns[:3] == [12, 24, 48] and turns[-1] == float("inf")


def test_searching_stops_while_more_is_pending_than_there_is_time_or_room_for():
    backlog = holding(*map(record, ("Neg", "Abs", "Exp", "Sin")))
    assert [backlog.allows_search(seconds, jobs) for seconds, jobs in ((60, 1), (10, 1), (10, 4))] == [
        True,
        False,
        True,
    ]
    assert not holding(*(record("Neg", x=x) for x in range(8))).allows_search(10**6, 64)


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


def test_an_operator_with_enough_failures_waiting_is_left_alone():
    assert holding(record("Abs"), *(record("Neg", x=x) for x in range(3))).crowded() == {("Neg", 0, "")}


def only_in_float64(op):
    found = record(op, dtype="double")
    signature = replace(found.case.signature, passed={f"{op} X": frozenset(["float32"])})
    return replace(found, case=replace(found.case, signature=signature))


def order(backlog):
    ops = []
    while taken := backlog.take():
        ops += taken.case.ops
        backlog.remove(taken)
    return ops


def test_what_resembles_a_case_of_another_operator_waits_and_is_not_dropped():
    def records():
        return record("Neg", dtype="double"), record("Abs", x=-2), record("Ceil", Verdict.SHAPE, dtype="double")

    assert order(holding(*records()))[0] == "Neg"
    backlog = holding(*records())
    backlog.learn_from(only_in_float64("Floor"))
    backlog.add(record("Relu", dtype="double"))
    assert backlog.crowded() == {("Neg", 0, "float64"), ("Relu", 0, "float64")}
    assert order(backlog) == ["Ceil", "Abs", "Neg", "Relu"]


def test_failures_of_a_sort_that_is_quick_to_reduce_go_first():
    backlog = holding(record("Neg"), record("Abs", Verdict.ERROR))
    for verdict, seconds in [(Verdict.VALUE, 15), (Verdict.ERROR, 0.5)] * 5:
        backlog.remove(record("Exp", verdict), seconds)
    assert order(backlog) == ["Abs", "Neg"]


def test_an_operator_that_hangs_is_left_alone_until_that_is_a_case():
    backlog = holding(record("Neg", Verdict.TIMEOUT))
    taken = backlog.take()
    assert backlog.crowded() == {("Neg", 0, "")}
    backlog.remove(taken)
    assert not backlog.crowded()
