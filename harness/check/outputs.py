"""Compares one output of a user's model with its reference, by a single bound that the report can state."""

from dataclasses import dataclass, replace

import numpy as np

from ...engine.ir.dtypes import FLOATS, Array
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Maps, Plain, Tensor, Value, from_plain, tensors_in, with_tensors
from ...engine.trace.sensitivity import largest_magnitude, last_places, within
from ...engine.trace.trace import Trace
from ..baseline.layout import RTOL
from ..judging.compare import compare, distances, in_blocks
from ..judging.verdicts import Verdict
from ..models.limit import Limit
from ..reporting.events import OutputResult

_WIDEST_BOUND = 0.1
"""Of an output's largest magnitude. Almost any output would meet a wider one."""
_TOO_SENSITIVE = "rounding alone may move it by over a tenth; try other inputs, or set a limit with --rtol"


def unjudged_source(trace: Trace, name: str) -> Node | None:
    """Returns the first node that a value depends on, and that the engine has no answer for."""
    return next(filter(trace.not_judged.__contains__, trace.ancestors([name] if trace.not_judged else ())), None)


def reference(trace: Trace, name: str) -> Value:
    """Returns an output with its measured bound, or left open if there is none."""
    value = trace.bounded(name)
    return with_tensors(value, (x.opened(True) for x in tensors_in(value))) if unjudged_source(trace, name) else value


def _arrays(expected: Value, actual: Plain) -> list[Array]:
    if isinstance(expected, Maps):
        maps = actual if isinstance(actual, list) else [actual]
        return [np.reshape([[each[key] for key in expected.keys.tolist()] for each in maps], expected.values.shape)]
    return [] if actual is None else list(map(np.asarray, actual if isinstance(actual, list) else [actual]))


def _largest_error(expected: Value, actual: Plain, bound: float) -> float:
    """Returns an output's largest error. A mask that is off only in its last digits does not count."""
    largest = 0.0
    for x, array in zip(tensors_in(expected), _arrays(expected, actual)):
        for _, (value, radius, got) in in_blocks(x.value, x.radii, array) if array.shape == x.shape else ():
            with np.errstate(all="ignore"):
                gaps = distances(value, got, x.dtype, radius)
            largest = max(largest, float(np.max(gaps, initial=0.0, where=(gaps <= bound) | (gaps > radius))))
    return largest


@dataclass(frozen=True)
class Output:
    """One output of one step, on one target."""

    target: str
    name: str
    step: int
    limit: Limit | None

    def result(self, verdict: Verdict, detail: str = "") -> OutputResult:
        return OutputResult(self.target, self.name, self.step, verdict, detail[:500], judged=verdict == Verdict.PASS)

    def by_engine(self, trace: Trace, actual: Plain) -> OutputResult:
        if node := unjudged_source(trace, self.name):
            why = f"it depends on {node}, which is not judged; give other inputs, or the output with --expect"
            return self.result(Verdict.INCONCLUSIVE, why)
        if self.name in trace.allowed and trace.makers[self.name] in trace.open:
            tensors, found = tensors_in(allowed := trace.allowed[self.name]), compare(allowed, actual)
            share = sum(x.judged for x in tensors) / sum(x.size for x in tensors) if any(x.size for x in tensors) else 1
            advice = "; give other inputs with --input" if found.verdict == Verdict.INCONCLUSIVE else ""
            return replace(self.result(found.verdict, found.detail + advice), judged=share)
        value = trace.allowed.get(self.name) or trace.store.value(self.name)
        return self._compared(value, actual, trace.sensitivity.bound(self.name, value))

    def by_expected(self, trace: Trace, expected: Plain, actual: Plain) -> OutputResult:
        """Judges a result by the user's own output, which was rounded too and may be of another float type."""
        value = from_plain(expected, trace.model.graph.outputs[self.name])
        is_known = self.name in trace.store and not unjudged_source(trace, self.name)
        bound = trace.sensitivity.bound(self.name, value) if is_known else 0.0
        if all(x.is_float for x in tensors_in(value)):
            bound = max(bound, last_places(value), 0.0 if is_known else RTOL * largest_magnitude(value))
        if isinstance(value, Tensor) and value.is_float and isinstance(actual, np.ndarray) and actual.dtype in FLOATS:
            bound, value = max(bound, last_places(Tensor(value.value, actual.dtype))), Tensor(value.value, actual.dtype)
        result = replace(self._compared(value, actual, bound), against="expected")
        if Verdict(result.verdict).is_finding and is_known:
            if not trace.random.isdisjoint(trace.ancestors([self.name])):
                result.detail += "; the model draws random numbers"
            elif self._compared(value, trace.store.plain(self.name), bound).verdict == Verdict.PASS:
                result.detail += "; the engine gives your output"
            else:
                result.detail += "; the engine differs from yours too, so the model computes something else"
        return result

    def _compared(self, value: Value, actual: Plain, measured: float) -> OutputResult:
        limit = self.limit.bound(value) if self.limit else None
        bound = min(measured, _WIDEST_BOUND * largest_magnitude(value)) if limit is None else limit
        found = compare(bounded := within(value, bound), actual)
        result = replace(self.result(found.verdict, found.detail), judged=1.0, has_limit=limit is not None)
        if found.verdict in (Verdict.PASS, Verdict.VALUE):
            result.error, result.bound = _largest_error(bounded, actual, bound), bound
            if limit is None and bound < result.error <= measured:
                return replace(self.result(Verdict.INCONCLUSIVE, _TOO_SENSITIVE), error=result.error)
        return result
