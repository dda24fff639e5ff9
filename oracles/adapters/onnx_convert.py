"""onnx's version converter. A model is converted to each opset in which one of its operators changes, up and down."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnx.version_converter

from .limits import declared_limits, nodes_of
from .onnxruntime_ import load_as_given as load_untouched
from .rewritten import Run, max_opset

_OLDEST_OPSET = 7
_UNDEFINED = "is not a registered function/op"
_DECLARED_LIMITS = (
    r"No Adapter (From|To|For)",
    r"No Previous Version of",
    r"unallowed for Opset Version|has no registered schema",
)
# An older opset need not be able to say the same, and an adapter refuses by an assertion that gives its reason.
_REFUSAL = re.compile(r"version_converter/(adapters/\w+\.h|helper\.cc):\d+: .*Assertion `.*` failed: \w")


def version() -> str:
    return onnx.__version__


def start(**options: str) -> None:
    if set(options) - {"to"} or not options.get("to", "1").isdecimal():
        raise ValueError("its only option is to=OPSET")


@cache
def _changes() -> dict[str, list[int]]:
    changes = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        changes[schema.name].append(schema.since_version)
    return changes


def _opset(model: Any) -> int:
    return next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), _OLDEST_OPSET)


def _destinations(model: Any) -> list[int]:
    """The nearest first."""
    own = _opset(model)
    changes = {each for node in nodes_of(model.graph) if not node.domain for each in _changes()[node.op_type]}
    ends = {each if each > own else each - 1 for each in changes} | {max_opset()}
    return sorted((each for each in ends if _OLDEST_OPSET <= each <= max_opset()), key=lambda each: abs(each - own))


def rewrite(model: Any, to: "int | str") -> Any:
    try:
        with declared_limits(*_DECLARED_LIMITS):
            converted = onnx.version_converter.convert_version(model, int(to))
    except RuntimeError as error:
        if int(to) < _opset(model) and _REFUSAL.search(str(error)):
            raise NotImplementedError(str(error)) from None
        raise
    # It leaves the IR version as it was, which need not know the new opset's types.
    converted.ir_version = max(model.ir_version, onnx.helper.find_min_ir_version_for(converted.opset_import, True))
    return converted


def _attempts(model: bytes, to: Any) -> Iterator[tuple[int, Any]]:
    """Each destination with its loaded model or its error, but for those that the converter or onnxruntime lacks."""
    for each in [int(to)] if to else _destinations(onnx.load_from_string(model)):
        try:
            yield each, load_untouched(rewrite(onnx.load_from_string(model), each).SerializeToString())
        except NotImplementedError as error:
            # The untouched model has loaded, so a node without a definition is the converter's work.
            if _UNDEFINED in str(error):
                yield each, ValueError(f"the converted model calls what it does not define: {error}")
        except Exception as error:
            yield each, error


def _distance(got: Any, untouched: Any) -> float:
    if isinstance(untouched, list):
        fits = isinstance(got, list) and len(got) == len(untouched)
        return max(map(_distance, got, untouched), default=0.0) if fits else np.inf
    got, untouched = np.asarray(got), np.asarray(untouched)
    if got.shape != untouched.shape or got.dtype != untouched.dtype or got.dtype == object:
        return 0.0 if got.dtype == untouched.dtype and np.array_equal(got, untouched) else np.inf
    a, b = got.astype(float), untouched.astype(float)
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(a - b) / (np.abs(a) + np.abs(b)), nan=1.0)
    return float(gaps[(a != b) & ~(np.isnan(a) & np.isnan(b))].max(initial=0.0))


def _furthest(model: bytes, to: Any) -> Callable[[dict[str, Any]], tuple[int, Any]]:
    """From feeds to the destination whose outputs, or whose error, stray most from the untouched model's."""
    untouched, attempts = load_untouched(model), list(_attempts(model, to))
    if not attempts:
        raise NotImplementedError("it converts the model to no opset that onnxruntime runs")

    def outcome(run: Any, feeds: dict[str, Any]) -> Any:
        try:
            return run if isinstance(run, Exception) else run(feeds)
        except Exception as error:
            return error

    def choose(feeds: dict[str, Any]) -> tuple[int, Any]:
        right, outcomes = untouched(feeds), [(each, outcome(run, feeds)) for each, run in attempts]
        # onnxruntime may find only as it runs that it lacks a form, which says nothing about the other conversions.
        outcomes = [pair for pair in outcomes if not isinstance(pair[1], NotImplementedError)] or outcomes
        return max(outcomes, key=lambda pair: np.inf if isinstance(pair[1], Exception) else _distance(pair[1], right))

    return choose


def variant(model: bytes, feeds: dict[str, Any], to: Any = None) -> dict[str, int]:
    return {"to": _furthest(model, to)(feeds)[0]}


def load(model: bytes, to: Any = None) -> Run:
    choose = _furthest(model, to)

    def run(feeds: dict[str, Any]) -> list[Any]:
        _, outcome = choose(feeds)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return run
