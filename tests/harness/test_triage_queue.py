"""The order in which waiting failures are triaged."""

from types import SimpleNamespace

from in_process import example

from opdiff.harness.baseline.case import Stage
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.running.triage_queue import TriageQueue
from opdiff.harness.triage.describe import pending


def test_a_whole_block_of_a_model_waits_for_the_small_failures():
    queue, workers = TriageQueue(), SimpleNamespace(version=lambda _: "1")
    for length, stage in ((30, Stage.RAW), (1, Stage.ISOLATED), (3, Stage.RAW)):
        chain = " ".join(f"x{at + 1} = Neg(x{at})" for at in range(length))
        failing = example(f"(float[1] x0) => (float[1] x{length}) {{ {chain} }}", x0=[1])
        queue.add(pending(workers, Observation("onnxruntime", failing, Judgement(Verdict.ERROR, "it fails")), stage))
    assert [len(each.failure.example.model.graph.nodes) for each in iter(queue.take, None)] == [3, 1, 30]


def test_a_hang_is_reduced_after_quick_failures_and_before_any_case_is_generalized():
    queue, workers = TriageQueue(), SimpleNamespace(version=lambda _: "1")
    waiting = [
        ("Neg", Verdict.CRASH, Stage.REDUCED),
        ("Abs", Verdict.TIMEOUT, Stage.ISOLATED),
        ("Ceil", Verdict.ERROR, Stage.ISOLATED),
    ]
    for op, verdict, stage in waiting:
        failing = example(f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}", x=[1])
        queue.add(pending(workers, Observation("onnxruntime", failing, Judgement(verdict, "it fails")), stage))
    assert [each.case.verdict for each in iter(queue.take, None)] == ["error", "timeout", "crash"]
