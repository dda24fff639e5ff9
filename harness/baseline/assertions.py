"""The lines of a script that hold its outputs to a right result. `check.py.jinja` has the functions that they call."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ...engine.ir.dtypes import FLOAT64
from ...engine.numerics.answers import Answers, InAnyOrder, Spelling
from ...engine.numerics.samples import Sampled
from ...engine.numerics.tensor import Maps, Maybe, Plain, Tensor, TensorSequence, Value
from ...oracles.literals import MOST_ELEMENTS, dtype_source, elements, literal
from ..judging.compare import compare
from . import layout

Source = Callable[[str, Plain, str], str]
"""Gives the code for an "output" or its "radius". The last argument is the subscript of an item of a sequence."""
_MOST_TALLIES, _MOST_LINES = 4, 16


def assertions(place: str, expected: Value | None, actual: Plain, source: Source) -> Iterator[str]:
    """Yields the checks of one output. `actual` is what the target gave, or None."""
    if isinstance(expected, Maybe):
        yield from assertions(place, expected.item, actual, source)
    elif expected is None:
        yield f"assert {place} is None, {place}"
    elif isinstance(expected, TensorSequence):
        yield f"assert isinstance({place}, list) and len({place}) == {len(expected.items)}, {place}"
        for at, item in enumerate(expected.items):
            own = actual[at] if isinstance(actual, list) and actual[at:] else None
            yield from _of_tensor(f"{place}[{at}]", item, own, source, f"[{at}]")
    elif isinstance(expected, Maps):
        keys, values = expected.keys.tolist(), expected.values
        rows = place if values.rank == 2 else f"[{place}]"
        yield f"assert all(set(row) == set({keys!r}) for row in {rows}), {place}"
        table = f"np.array([row[key] for row in {rows} for key in {keys!r}], {dtype_source(values.dtype)})"
        yield from _of_tensor(table, values.reshape(-1), None, _in_full)
    else:
        yield from _of_tensor(place, expected, actual, source, "")


def _in_full(_kind: str, plain: Plain, _item: str) -> str:
    return literal(plain, np.inf)


def _of_tensor(place: str, expected: Tensor, actual: Plain, source: Source, item: str = "") -> Iterator[str]:
    radius = layout.radii(expected)
    if radius.size <= MOST_ELEMENTS:
        # Fewer digits read better, unless the failure lies that close to its bound.
        rounded = np.reshape([float(f"{1.01 * each:.3g}") for each in radius.flat], radius.shape)
        shown = Tensor(expected.plain(), expected.dtype, rounded)
        radius = rounded if compare(shown, actual).verdict == compare(expected, actual).verdict else radius
    tolerance = f", tolerance={source('radius', radius, item)}" if radius.any() else ""
    yield f"check({place}, {source('output', expected.plain(), item)}{tolerance})"
    if expected.answers:
        is_comparable = isinstance(actual, np.ndarray) and actual.shape == expected.shape
        yield from _of_answers(place, expected.answers, actual if is_comparable else None)


def _of_answers(place: str, answers: Answers, actual: Plain) -> Iterator[str]:
    """Yields checks for an output with several right answers: of the element that failed, and of the first ones."""
    if isinstance(answers, Sampled):
        worst = None if actual is None else answers.miscounted(actual)
        for tally in dict.fromkeys([*([worst[0]] if worst else []), *answers.tallies[:_MOST_TALLIES]]):
            draws = f"np.ravel({place})[{tally.start}:{tally.stop}].astype(float)"
            yield f"count = np.sum({f'abs({draws})' if tally.by_size else draws} <= {tally.threshold!r})"
            yield f'assert {tally.least} <= count <= {tally.most}, f"chance does not explain a count of {{count}}"'
        yield from _of_answers(place, answers.each, actual)
    elif isinstance(answers, InAnyOrder):
        ordered = f"np.sort(np.reshape({place}, {answers.judged.shape}).astype(float), {answers.axis})"
        radius = np.where(answers.judged, answers.rows.radii, np.inf)
        rows = Tensor(np.sort(answers.rows.value, answers.axis), FLOAT64, radius)
        yield from _of_tensor(ordered, rows, None, _in_full)
    else:
        stray = None if actual is None else answers.stray(actual)
        failing = [int(np.ravel_multi_index(stray[0], actual.shape))] if stray and stray[0] else []
        places = defaultdict(list)
        for at in dict.fromkeys([*failing, *np.flatnonzero(answers.judged)[:MOST_ELEMENTS].tolist()]):
            places[", ".join(dict.fromkeys(map(elements, answers.ranges(at))))].append(at)
        for ranges, same in islice(places.items(), _MOST_LINES):
            got = f"np.ravel({place})[{same}]"
            if isinstance(answers, Spelling):
                got = f'[float(text.lower().replace("true", "1").replace("false", "0")) for text in {got}]'
            yield f"check_among({got}, [{ranges}])"
