"""Compares one result with the engine's value and radius."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..engine.ir.dtypes import FLOAT64, FLOATS, NAMES, STRING, Array, DType, precision
from ..engine.numerics.tensor import Maybe, Plain, Tensor, TensorSequence, Value


class Verdict(StrEnum):
    PASS = "pass"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"
    VALUE = "value"
    SHAPE = "shape"
    DTYPE = "dtype"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"

    @property
    def is_finding(self) -> bool:
        return self not in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str = ""
    output: str = ""
    step: int = 0
    index: tuple[int, ...] = ()
    """The worst element of a wrong value."""
    slight: bool = False
    """Whether a wrong value is off by under 1% of the largest one: a matter of accuracy, not of meaning."""
    shortcut: str = ""
    """What would account for the wrong values, if that is known."""


PASSED = Judgement(Verdict.PASS)
_OPEN = Judgement(Verdict.INCONCLUSIVE, "the specification leaves every element open")


def compare(expected: Value, actual: Plain) -> Judgement:
    if isinstance(expected, Maybe):
        if expected.item is not None:
            return compare(expected.item, actual)
        return PASSED if actual is None else Judgement(Verdict.SHAPE, "expected an empty optional, got a value")
    if isinstance(expected, TensorSequence):
        if not isinstance(actual, list) or len(actual) != len(expected.items):
            return Judgement(Verdict.SHAPE, f"expected a sequence of {len(expected.items)}, got {_kind(actual)}")
        return overall([compare(item, other) for item, other in zip(expected.items, actual)])
    if not isinstance(actual, np.ndarray | np.generic):
        return Judgement(Verdict.SHAPE, f"expected a tensor, got {_kind(actual)}")
    return _compare_tensors(expected, np.asarray(actual))


def _kind(actual: Plain) -> str:
    return "nothing" if actual is None else f"a sequence of {len(actual)}" if isinstance(actual, list) else "a tensor"


def overall(judgements: list[Judgement]) -> Judgement:
    """The first finding; otherwise a pass, unless nothing at all was constrained."""
    finding = next((judgement for judgement in judgements if judgement.verdict.is_finding), None)
    return finding or (judgements[0] if judgements and PASSED not in judgements else PASSED)


def _compare_tensors(expected: Tensor, actual: Array) -> Judgement:
    dtype = STRING if actual.dtype.kind in "US" else actual.dtype
    if dtype != expected.dtype:
        return Judgement(Verdict.DTYPE, f"expected {NAMES[expected.dtype]}, got {NAMES.get(dtype, dtype)}")
    if actual.shape != expected.shape:
        return Judgement(Verdict.SHAPE, f"expected shape {list(expected.shape)}, got {list(actual.shape)}")
    radius = np.zeros(()) if expected.final_radius is None else expected.final_radius
    with np.errstate(all="ignore"):
        distance = distances(expected.value, actual, dtype, radius)
        # A NaN radius is open too.
        wrong = distance > radius
        if not wrong.any():
            if expected.answers and (stray := expected.answers.stray(actual)):
                index, allowed, count = stray
                detail = f"at {list(index)} expected {allowed}, got {_shown(actual[index], dtype)}"
                return Judgement(Verdict.VALUE, f"{detail} ({count} of {actual.size} elements wrong)", index=index)
            return PASSED if not actual.size or expected.answers or np.isfinite(radius).any() else _OPEN
        excess = np.where(wrong, distance - radius, -1.0)
        index = tuple(map(int, np.unravel_index(np.argmax(excess), actual.shape)))
        size = np.abs(expected.value) if dtype in FLOATS else np.zeros(())
        slight = bool(distance[index] < 0.01 * size[np.isfinite(size)].max(initial=0.0))
    bound = float(np.broadcast_to(radius, actual.shape)[index])
    detail = (
        f"at {list(index)} expected {_shown(expected.value[index], dtype)}"
        + (f" ± {bound:.2g}" if bound else "")
        + f", got {_shown(actual[index], dtype)} ({wrong.sum()} of {wrong.size} elements wrong)"
    )
    return Judgement(Verdict.VALUE, detail, index=index, slight=slight)


def _shown(element: object, dtype: DType) -> str:
    if dtype in FLOATS:
        return f"{float(element):.{17 if dtype == FLOAT64 else 9}g}"  # type: ignore[arg-type]
    return repr(element) if dtype == STRING else str(element)


def distances(expected: Array, actual: Array, dtype: DType, radius: Array) -> Array:
    """How far each element is from its expected value. Integers are subtracted as integers."""
    if dtype in FLOATS:
        got = actual.astype(FLOAT64)
        # An infinity stands for any number too large for the type.
        overflows = np.isinf(got) & (np.sign(got) * expected + radius > precision(dtype).largest)
        same = (got == expected) | (np.isnan(got) & np.isnan(expected)) | overflows
        gap = np.abs(got - expected)
        return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))
    if dtype.kind in "Oc":
        return np.where((actual == expected) | ((actual != actual) & (expected != expected)), 0.0, np.inf)
    wide = np.uint64 if dtype == np.uint64 else np.int64
    high, low = (pick(expected.astype(wide), actual.astype(wide)) for pick in (np.maximum, np.minimum))
    return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), FLOAT64)
