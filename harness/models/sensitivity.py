"""How far rounding can move each value of a deep model, measured by a second run in which every node errs at random.

Radii assume that all errors line up, so after a few dozen nodes they admit anything. This bound stays tight, but it is
an estimate: a result beyond it is a suspect, which is then looked for in a part of the model by its radii.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.ir.dtypes import FLOAT32, FLOAT64, Array, precision
from ...engine.ir.graph import Model, Node
from ...engine.numerics.tensor import Maps, Tensor, Value

_SHAKE = 0.5
"""Of a node's radius. Real errors are far smaller still, as they seldom line up within a node either."""
_MARGIN = 4.0
_LAST_PLACES = 8


class Sensitivity:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._shaken: dict[str, Array] = {}
        """Until their last use, the values that differ in the second run."""
        self._noise: dict[str, float] = {}
        self._open: dict[str, Array] = {}
        self.doubts: dict[str, str] = {}
        """The values for which it has no bound, each with the reason."""

    def follow(
        self, node: Node, model: Model, scope: Mapping[str, Value], results: Sequence[Value], sources: Mapping[str, str]
    ) -> None:
        """`results` are the node's from the exact values in `scope`. `sources` name those that are reshaped there."""
        origins = {name: sources.get(name, name) for name in node.reads}
        doubt = next(filter(None, map(self.doubts.get, origins.values())), "")
        shaken = {
            name: Tensor.of(self._shaken[origin].reshape(getattr(scope[name], "shape", -1)))
            for name, origin in origins.items()
            if origin in self._shaken
        }
        try:
            others = evaluate_node(node, model, {**scope, **shaken}) if shaken and not doubt else results
        except (InvalidModel, UnsupportedModel):
            others, doubt = results, f"rounding may leave {node} without a result"
        for name, exact, other in zip(node.outputs, results, others):
            if why := doubt or self._compare(name, node, exact, other, bool(shaken)):
                self.doubts[name] = why

    def _compare(self, name: str, node: Node, exact: Value, other: Value, was_shaken: bool) -> str:
        if isinstance(exact, Maps) and isinstance(other, Maps):
            exact, other = exact.values, other.values
        if not isinstance(exact, Tensor) or not isinstance(other, Tensor):
            items = getattr(exact, "items", [getattr(exact, "item", None)])
            is_exact = not was_shaken and all(isinstance(each, Tensor) and each.is_exact for each in items if each)
            return "" if is_exact else f"rounding is not followed through the sequence or optional of {node}"
        if other.shape != exact.shape:
            return f"rounding may change the shape of the result of {node}"
        if not was_shaken and exact.is_exact:
            return ""
        radius = np.zeros(()) if other.final_radius is None else other.final_radius
        is_open = ~np.isfinite(radius)
        if not exact.is_float and (is_open.any() or exact.dtype.kind in "Oc"):
            return f"the result of {node} is open in part"
        with np.errstate(all="ignore"):
            self._shaken[name] = moved = self._moved(other, radius, is_open)
            gap = np.abs(moved.astype(FLOAT64) - exact.value)
            if exact.is_float:
                lost = is_open | (np.isnan(moved) & ~np.isnan(exact.value))
                self._open |= {name: lost} if lost.any() else {}
                # What moves by its last places only is covered by itself, and a mask's -1e38 must not set the scale.
                gap = np.where(gap > np.abs(exact.value) * (_LAST_PLACES * precision(exact.dtype).eps / 2), gap, 0.0)
                own = np.where(~is_open & (np.abs(exact.value) < precision(exact.dtype).largest / 4), radius, 0.0)
            else:
                own = radius
        self._noise[name] = max(_MARGIN * float(gap.max(initial=0.0)), 2 * float(own.max(initial=0.0)))
        return ""

    def _moved(self, x: Tensor, radius: Array, is_open: Array) -> Array:
        if not radius.any():
            return x.plain()
        error = (self._random.random(x.shape, FLOAT32) * 2 - 1) * radius
        if not x.is_float:
            # Toward zero, which every integer type can hold.
            return np.asarray(x.value - (np.sign(x.value) * np.rint(np.abs(error))).astype(x.dtype))
        largest = precision(x.dtype).largest
        moved = np.where(np.isfinite(x.value), np.clip(x.value + error * _SHAKE, -largest, largest), x.value)
        return np.where(is_open, np.nan, moved).astype(x.dtype)

    def release(self, name: str) -> None:
        self._shaken.pop(name, None)

    def noise(self, name: str) -> float:
        return math.inf if name in self.doubts else self._noise.get(name, 0.0)

    def bounded(self, name: str, exact: Value) -> Value:
        """The value, with the bound for a radius."""
        if isinstance(exact, Maps) and isinstance(values := self.bounded(name, exact.values), Tensor):
            return Maps(exact.keys, values)
        if not isinstance(exact, Tensor) or (name not in self._noise and name not in self.doubts):
            return exact
        radius = np.full((), self.noise(name))
        if exact.is_float and name not in self.doubts:
            size = np.where(np.isfinite(exact.value), np.abs(exact.value), 0.0)
            radius = radius + size * (_LAST_PLACES * precision(exact.dtype).eps)
        return Tensor(exact.value, exact.dtype, radius).opened(self._open.get(name, False))
