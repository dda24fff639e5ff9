"""Says for each output of a user's model whether it is right, and how far off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT64, precision
from ...engine.numerics.tensor import Plain, Tensor, Value, from_plain, to_plain
from ...oracles.process import Answer
from ..baseline.layout import ATOL, RTOL
from ..judging.compare import compare, in_blocks
from ..judging.inferred_shapes import compare_claim
from ..judging.verdicts import Judgement, Verdict
from ..models.trace import Trace
from ..reporting.events import OutputResult


def doubt_about(trace: Trace, name: str) -> str:
    """Why an output of the whole model cannot be judged."""
    if name not in trace.store:
        return "nothing could compute it"
    behind = trace.ancestors([name], lambda _: True) if trace.not_judged else ()
    node = next((each for each in behind if each in trace.not_judged), None)
    return f"it depends on {node}, which is not judged" if node else trace.sensitivity.doubts.get(name, "")


def whole_model(traces: Sequence[Trace]) -> Example:
    """One step for each trace. An output in doubt is open, or left without a value if its shape is in doubt too."""
    opened = traces[0].opened
    values = [trace.bounded(n for n in opened.model.graph.outputs if not doubt_about(trace, n)) for trace in traces]
    return replace(opened, steps=tuple(trace.feeds for trace in traces), known_values=values)


def _distance(expected: Plain, actual: Plain) -> float | None:
    """The largest, over the elements that should be finite."""
    if not isinstance(expected, np.ndarray) or np.shape(actual) != expected.shape or expected.dtype.kind in "Oc":
        return None
    with np.errstate(all="ignore"):
        pairs = in_blocks(expected, np.asarray(actual))
        gaps = (np.abs(a.astype(FLOAT64) - b.astype(FLOAT64))[np.isfinite(a.astype(FLOAT64))] for _, (a, b) in pairs)
        return max((float(np.nan_to_num(each, nan=np.inf).max(initial=0.0)) for each in gaps), default=0.0)


def _result(target: str, name: str, step: int, judgement: Judgement, expected: Value, actual: Plain) -> OutputResult:
    tensor = expected if isinstance(expected, Tensor) and judgement.verdict in (Verdict.PASS, Verdict.VALUE) else None
    error = _distance(tensor.value, actual) if tensor and not isinstance(actual, dict) else None
    radius = tensor.final_radius if tensor else None
    bound = 0.0 if radius is None else float(radius[np.isfinite(radius)].max(initial=0.0))
    share = tensor.judged / tensor.size if tensor and tensor.size else float(judgement.verdict != Verdict.INCONCLUSIVE)
    return OutputResult(
        target, name, step, judgement.verdict, judgement.detail, error, bound if tensor else None, share
    )


def results(
    target: str, infers: bool, whole: Example, traces: Sequence[Trace], answer: Answer
) -> Iterator[OutputResult]:
    names = list(whole.model.graph.outputs)
    for step, (trace, values) in enumerate(zip(traces, whole.values)):
        outputs = answer.outputs[step] if answer.outputs else ()
        for at, name in enumerate(names):
            if answer.failure or len(outputs) != len(names):
                detail = answer.message or f"expected {len(names)} outputs, got {len(outputs)}"
                yield OutputResult(target, name, step, answer.failure or Verdict.SHAPE, detail[:500])
            elif name not in values:
                yield OutputResult(target, name, step, Verdict.INCONCLUSIVE, doubt_about(trace, name))
            else:
                judgement = (compare_claim if infers else compare)(values[name], outputs[at])
                yield _result(target, name, step, judgement, values[name], outputs[at])


def against_expected(
    target: str, trace: Trace, expected: Mapping[str, Plain], actual: Mapping[str, Plain]
) -> Iterator[OutputResult]:
    """The user's own outputs come from another run, so they get onnx's tolerances beside the model's sensitivity."""
    for name, plain in expected.items():
        wanted = from_plain(plain, trace.model.graph.outputs[name])
        if isinstance(wanted, Tensor) and wanted.is_float:
            noise = 0.0 if doubt_about(trace, name) else trace.sensitivity.noise(name)
            size = np.where(np.isfinite(wanted.value), np.abs(wanted.value), 0.0)
            wanted = Tensor(
                wanted.value, wanted.dtype, max(noise, ATOL) + size * max(RTOL, 2 * precision(wanted.dtype).eps)
            )
        result = _result(target, name, 0, compare(wanted, actual[name]), wanted, actual[name])
        if Verdict(result.verdict).is_finding and name in trace.store and not doubt_about(trace, name):
            is_models = compare(wanted, to_plain(trace.store.value(name))).verdict.is_finding
            blame = (
                "the engine differs from them too, so the model computes something else"
                if is_models
                else "the engine gives them"
            )
            result.detail += f"; {blame}"
        result.against = "expected"
        yield result
