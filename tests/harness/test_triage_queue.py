"""The order in which waiting failures are triaged."""

from types import SimpleNamespace

from in_process import example

from opdiff.harness.baseline.case import Stage
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.running.triage_queue import TriageQueue
from opdiff.harness.triage.describe import pending


def test_one_hang_is_reduced_before_other_failures_are_isolated():
    queue, workers = TriageQueue(), SimpleNamespace(version=lambda _: "1")
    waiting = [("Neg", Verdict.ERROR, Stage.RAW), *((op, Verdict.TIMEOUT, Stage.ISOLATED) for op in ("Abs", "Ceil"))]
    for op, verdict, stage in waiting:
        failing = example(f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}", x=[1])
        queue.add(pending(workers, Observation("onnxruntime", failing, Judgement(verdict, "it fails")), stage))
    assert [each.case.verdict for each in iter(queue.take, None)] == ["timeout", "error", "timeout"]
