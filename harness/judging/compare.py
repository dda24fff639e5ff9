"""Compares one result with the engine's value and radius."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...engine.ir.dtypes import FLOAT64, FLOATS, NAMES, STRING, Array, DType, precision
from ...engine.numerics.samples import Sampled
from ...engine.numerics.tensor import Maps, Maybe, Plain, Tensor, TensorSequence, Value
from .look import look_of
from .verdicts import PASSED, Judgement, Verdict, overall

_SLIGHT = 0.01
_BLOCK = 2**21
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
    if isinstance(expected, Maps):
        return _compare_maps(expected, actual)
    if not isinstance(actual, np.ndarray | np.generic):
        return Judgement(Verdict.SHAPE, f"expected a tensor, got {_kind(actual)}")
    return _compare_tensors(expected, np.asarray(actual))


def _compare_maps(expected: Maps, actual: Plain) -> Judgement:
    values, keys, is_listed = expected.values, expected.keys.tolist(), expected.values.rank == 2
    maps = actual if isinstance(actual, list) else [actual]
    if is_listed != isinstance(actual, list) or len(maps) != (values.shape[0] if is_listed else 1):
        wanted = f"a sequence of {values.shape[0]}" if is_listed else "a map"
        return Judgement(Verdict.SHAPE, f"expected {wanted}, got {_kind(actual)}")
    for each in maps:
        if not isinstance(each, dict) or set(each) != set(keys):
            got = f"the keys {list(each)[:8]}" if isinstance(each, dict) else _kind(each)
            return Judgement(Verdict.SHAPE, f"expected a map with the keys {keys[:8]}, got {got}")
    try:
        rows = np.array([[each[key] for key in keys] for each in maps], values.dtype).reshape(values.shape)
    except (TypeError, ValueError):
        return Judgement(Verdict.DTYPE, f"expected a map to single values of {NAMES[values.dtype]}")
    return _compare_tensors(values, rows)


def _kind(actual: Plain) -> str:
    if isinstance(actual, dict):
        return "a map"
    return "nothing" if actual is None else f"a sequence of {len(actual)}" if isinstance(actual, list) else "a tensor"


def _compare_tensors(expected: Tensor, actual: Array) -> Judgement:
    dtype = STRING if actual.dtype.kind in "US" else actual.dtype
    if dtype != expected.dtype:
        return Judgement(Verdict.DTYPE, f"expected {NAMES[expected.dtype]}, got {NAMES.get(dtype, dtype)}")
    if actual.shape != expected.shape:
        return Judgement(Verdict.SHAPE, f"expected shape {list(expected.shape)}, got {list(actual.shape)}")
    if expected.answers and (stray := expected.answers.stray(actual)):
        index, allowed, count = stray
        if isinstance(expected.answers, Sampled) and expected.answers.miscounted(actual):
            return Judgement(Verdict.VALUE, f"the draws do not follow the distribution: {allowed}", index=index)
        detail = f"at {list(index)} expected {allowed}, got {_shown(actual[index], dtype)}"
        return Judgement(Verdict.VALUE, f"{detail} ({count} of {actual.size} elements wrong)", index=index)
    if actual.size > _BLOCK and not expected.answers:
        return _compare_in_blocks(expected, actual)
    if expected.final_radius is None and dtype.kind in "biu" and (actual == expected.value).all():
        return PASSED
    radius = np.zeros(()) if expected.final_radius is None else expected.final_radius
    with np.errstate(all="ignore"):
        is_near = expected.is_float and (np.abs(actual.astype(FLOAT64) - expected.value) <= radius).all()
        if is_near and actual.size and radius.min() < np.inf:
            return PASSED
        distance = distances(expected.value, actual, dtype, radius)
        # A NaN radius is open too.
        wrong = distance > radius
        if not wrong.any():
            return PASSED if not actual.size or expected.answers or np.isfinite(radius).any() else _OPEN
        gross, nan = _gross(expected, actual, wrong)
        excess = np.where(nan if nan.any() else gross if gross.any() else wrong, distance - radius, -1.0)
        index = tuple(map(int, np.unravel_index(np.argmax(excess), actual.shape)))
    bound = float(np.broadcast_to(radius, actual.shape)[index])
    detail = (
        f"at {list(index)} expected {_shown(expected.value[index], dtype)}"
        + (f" ± {bound:.2g}" if bound else "")
        + f", got {_shown(actual[index], dtype)} ({wrong.sum()} of {wrong.size} elements wrong)"
    )
    look = look_of(actual, wrong, has_open=not np.isfinite(radius).all())
    return Judgement(Verdict.VALUE, detail, index=index, slight=not gross.any(), nan=bool(nan.any()), look=look)


def in_blocks(*arrays: Array) -> Iterator[tuple[tuple[int, ...], list[Array]]]:
    """Arrays of one shape in parts, each with the index of its first element, so that scratch arrays stay small."""
    shape = arrays[0].shape
    if arrays[0].size <= _BLOCK:
        yield (0,) * len(shape), list(arrays)
        return
    axis = next(at for at, length in enumerate(shape) if length > 1)
    step = max(_BLOCK * shape[axis] // arrays[0].size, 1)
    for start in range(0, shape[axis], step):
        for corner, parts in in_blocks(
            *(each[(slice(None),) * axis + (slice(start, start + step),)] for each in arrays)
        ):
            yield tuple(n + start * (at == axis) for at, n in enumerate(corner)), parts


def _compare_in_blocks(expected: Tensor, actual: Array) -> Judgement:
    radius = np.broadcast_to(0.0 if expected.final_radius is None else expected.final_radius, actual.shape)
    judgements = []
    for corner, (value, bound, part) in in_blocks(expected.value, radius, actual):
        judgement = _compare_tensors(Tensor(value, expected.dtype, bound), part)
        index = tuple(a + b for a, b in zip(corner, judgement.index))
        detail = judgement.detail.replace(str(list(judgement.index)), str(list(index)), 1).partition(" (")[0]
        judgements.append(replace(judgement, detail=detail, index=index) if judgement.index else judgement)
    return replace(overall(judgements), others=())


def _gross(expected: Tensor, actual: Array, wrong: Array) -> tuple[Array, Array]:
    """Returns masks of the elements that are more than slightly off, and of the NaNs that should be finite."""
    if not expected.is_float:
        return wrong, np.zeros((), bool)
    largest, got = precision(expected.dtype).largest, actual.astype(FLOAT64)
    # A slight error near the end of the range overflows.
    is_near = np.abs(np.clip(got, -largest, largest) - expected.value) < _SLIGHT * np.abs(expected.value)
    return wrong & ~is_near, wrong & np.isnan(got) & np.isfinite(expected.value)


def _shown(element: object, dtype: DType) -> str:
    if dtype in FLOATS:
        return f"{float(element):.{17 if dtype == FLOAT64 else 9}g}"  # type: ignore[arg-type]
    return repr(element) if dtype == STRING else str(element)


def distances(expected: Array, actual: Array, dtype: DType, radius: Array) -> Array:
    """Returns how far each element is from its expected value. Integers are subtracted as integers."""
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
