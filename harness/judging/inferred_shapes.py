"""Compares inferred dtypes and shapes with the values that really came out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.example import Example
from ...engine.inference.infer import infer
from ...engine.ir.dims import Dim, Expr, names, substitute
from ...engine.ir.dtypes import NAMES
from ...engine.ir.graph import OptionalType, SequenceType, TensorType, ValueType, element_type
from ...engine.numerics.tensor import Maps, Maybe, Tensor, TensorSequence, Value, type_of
from .verdicts import PASSED, Judgement, Verdict


def compare_claim(value: Value, claim: Mapping[str, Any] | None) -> Judgement:
    """Judges an inferred dtype and shape. The claim, either part and any dim may be None for unknown."""
    if not isinstance(value, Tensor) or not claim or (claim["dtype"] is None and claim["shape"] is None):
        return Judgement(Verdict.INCONCLUSIVE, "nothing was inferred")
    if claim["dtype"] not in (None, NAMES[value.dtype]):
        return Judgement(Verdict.DTYPE, f"inferred {claim['dtype']}, but it is {NAMES[value.dtype]}")
    shape = claim["shape"]
    if shape is not None and (len(shape) != value.rank or any(d not in (None, n) for d, n in zip(shape, value.shape))):
        return Judgement(Verdict.SHAPE, f"inferred shape {shape}, but it is {list(value.shape)}")
    return PASSED


def judge_inference(example: Example) -> Judgement:
    """Judges opdiff's own inference by every value of every step. This is the `shapes` target."""
    try:
        types = infer(example.model).types
        for step, values in enumerate(example.values):
            bindings: dict[str, Dim] = {}
            for name, inferred in types.items():
                if name in values and (wrong := _contradiction(inferred, values[name], bindings)):
                    return Judgement(wrong.verdict, wrong.detail, name, step)
    except InvalidModel as error:
        return Judgement(Verdict.ERROR, str(error))
    return PASSED


def _contradiction(inferred: ValueType, value: Value, bindings: dict[str, Dim]) -> Judgement | None:
    """Binds each name where it first stands alone, so that formulas in fresh names are checked too."""
    if isinstance(inferred, OptionalType) and isinstance(value, Maybe):
        return None if value.item is None else _contradiction(inferred.element, value.item, bindings)
    if isinstance(inferred, SequenceType) and isinstance(value, TensorSequence):
        if inferred.items is not None and len(inferred.items) != len(value.items):
            return Judgement(Verdict.SHAPE, f"inferred {len(inferred.items)} items, but there are {len(value.items)}")
        pairs = zip(inferred.items or [inferred.element] * len(value.items), value.items)
        return next(filter(None, (_contradiction(each, item, dict(bindings)) for each, item in pairs)), None)
    if isinstance(value, Maps) and inferred == type_of(value):
        return None
    if not isinstance(inferred, TensorType) or not isinstance(value, Tensor):
        return None if inferred == TensorType() else Judgement(Verdict.SHAPE, f"inferred {inferred}, of another kind")
    shape = None
    if inferred.dims is not None:
        for dim, length in zip(inferred.dims, value.shape):
            if isinstance(dim, Expr) and names(dim) == {str(dim)}:
                bindings.setdefault(str(dim), length)
        shape = [_number(dim, bindings) for dim in inferred.dims]
    dtype = element_type(inferred).dtype
    judgement = compare_claim(value, {"dtype": None if dtype is None else NAMES[dtype], "shape": shape})
    if judgement.verdict.is_finding:
        return Judgement(judgement.verdict, f"{judgement.detail} (from {inferred})")
    if isinstance(inferred.known, np.ndarray) and value.dtype.kind in "biu" and value.is_exact and not value.given:
        content = [_number(entry, bindings) for entry in inferred.known.ravel().tolist()]
        if any(entry not in (None, real) for entry, real in zip(content, value.value.ravel().tolist())):
            return Judgement(Verdict.VALUE, f"inferred content {content}, but it is {value.value.ravel().tolist()}")
    return None


def _number(dim: Dim, bindings: Mapping[str, Dim]) -> int | None:
    result = substitute(dim, bindings)
    return result if isinstance(result, int) else None
