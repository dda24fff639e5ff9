"""A quick target gets many models at once. Each answer still belongs to its own model."""

from dataclasses import replace

import pytest
from in_process import example

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe
from opdiff.harness.baseline.failure import Failure
from opdiff.harness.baseline.known import Known
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.judging.foresight import Foresight
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.running.bench import Bench
from opdiff.harness.running.explorer import explore
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.shard import Shard
from opdiff.harness.triage.finding import pending
from opdiff.harness.triage.triage import Triage
from opdiff.oracles.process import Answer, Worker
from opdiff.oracles.targets import parse

RUNTIME = """
import os, time

def copies(model, feeds):
    [x] = feeds.values()
    if x.flat[0] == -1:
        os.abort()
    if x.flat[0] == -3:
        os.write(2, b"panic in a function that cannot unwind")
    if x.flat[0] in (-2, -3):
        time.sleep(600)
    return [x]

def fails_once(how):
    def run(model, feeds):
        from onnx.reference import ReferenceEvaluator
        with open("runs", "a") as file:
            file.write(".")
        is_due = os.path.getsize("runs") == 10
        results = ReferenceEvaluator(model).run(None, feeds)
        return how(results) if is_due else results
    return run

crashes_once = fails_once(lambda _: os.abort())
strays_once = fails_once(lambda _: [])
"""


@pytest.fixture(autouse=True)
def runtime(project, monkeypatch):
    (project.folder / "quick.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)


def copying(number, length=1):
    return example(f"(float[{length}] x) => (float[{length}] y) {{ y = Identity(x) }}", x=[number] * length)


@pytest.mark.parametrize(("bad", "failure"), [(-1, "crash"), (-2, "timeout")])
def test_a_crash_or_a_hang_is_that_of_its_own_model_and_the_rest_get_no_answer(bad, failure):
    examples = [copying(number) for number in (1, 2, bad, 3)]
    with Judge() as judge:
        answers = judge.ask_all("quick:copies", dict.fromkeys(examples, 1.0))
        assert [each.failure for each in answers.values()] == ["", "", failure] and list(answers) == examples[:3]
        assert len(answers[examples[2]].history) == 2
        assert judge.ask("quick:copies", examples[3]).outputs[0][0] == 3


def test_more_than_the_socket_holds_is_answered_in_order():
    examples = [copying(number, 2000) for number in range(300)]
    with Judge() as judge:
        answers = judge.ask_all("quick:copies", dict.fromkeys(examples, 60.0))
    assert [answers[each].outputs[0][0][0] for each in examples] == list(range(300))


@pytest.mark.parametrize(("function", "verdict"), [("crashes_once", "crash"), ("strays_once", "shape")])
def test_a_failure_that_never_comes_again_is_not_lost_in_a_batch(monkeypatch, function, verdict):
    monkeypatch.setattr(Foresight, "is_quick", True)
    name, recipes = f"quick:{function}", [Recipe("node", "Not", 0, number) for number in range(20)]
    bench = Bench(Plan(targets=[name], examples=20))
    with bench.judge:
        explored = explore(bench, Shard(Scope(), [name], Known(), recipes))
    assert [each.verdict for each in explored.failures] == [verdict] and explored.tally.families.total() == 20


@pytest.mark.parametrize(("codebase", "failure"), [("tract", "crash"), ("", "timeout")])
def test_a_built_in_target_that_announces_a_rust_abort_is_not_waited_for(codebase, failure):
    worker, announcing = Worker(replace(parse("quick:copies"), codebase=codebase), 2**32), copying(-3)
    try:
        # Only what is printed within the first moments counts, and a busy machine may take longer now and then.
        answers = (worker.run(announcing.serialized, announcing.steps, 0.3) for _ in range(10))
        assert any(each.failure == failure for each in answers)
    finally:
        worker.close()


def test_only_a_hang_that_a_case_foretells_gets_less_than_the_whole_timeout(monkeypatch):
    name, waits = "quick:copies", {}

    def hangs(self, name, example, timeout=None, *_, **__):
        waits[example.model.ops[0], example.values[0][example.model.graph.nodes[0].inputs[0]].dtype.name] = timeout
        return Answer(failure="timeout")

    monkeypatch.setattr(Judge, "ask", hangs)
    monkeypatch.setattr(Triage, "at_first_sight", lambda *_: [])
    bench = Bench(Plan(targets=[name], examples=20))
    with bench.judge:
        failure = Failure(
            name, example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1]), Judgement(Verdict.TIMEOUT)
        )
        signature = Signature.of(failure.symptom, failure.profile, choices={"Neg X": frozenset(["float32"])})
        case = replace(pending(bench.judge, failure).case, signature=signature, pending=False, minimal=True)
        for recipe in (Recipe("node", op, 0, number) for op in ("Neg", "Abs") for number in range(15)):
            explore(bench, Shard(Scope(), [name], Known({name: (case,)}), [recipe]))
    assert {form: seconds for form, seconds in waits.items() if seconds} == {("Neg", "float32"): 2} and len(waits) > 6
