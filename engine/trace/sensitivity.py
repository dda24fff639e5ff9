"""How far rounding can move each value of a deep model, measured by a second run in which every node errs at random.

Radii assume that all errors line up, so after a few dozen nodes they admit anything. This bound stays tight, but it is
an estimate: a result beyond it is a suspect, which is then judged node by node.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InvalidModel, UnsupportedModel
from ..facts import facts
from ..ir.dtypes import BOOL, FLOAT64, FLOATS, Array, precision
from ..ir.graph import Model, Node
from ..numerics.mode import values_only
from ..numerics.tensor import Tensor, Value, tensors_in, with_tensors
from .blocks import evaluate_in_blocks

_SHAKE = 0.5
"""Of a node's radius. Real errors are far smaller still, as they seldom line up within a node either."""
_MARGIN = 4.0
_LAST_PLACES = 8
_BLOCK = 2**15
"""The elements that are shaken at a time, so that the scratch arrays stay in the cache."""


def is_mask(values: Array, x: Tensor) -> Array:
    """Returns where the values of a float tensor are not finite, or so large that they stand for an infinity."""
    return np.asarray(~(np.abs(values) < precision(x.dtype).largest * 0.99))


def largest_magnitude(value: Value) -> float:
    """Returns the scale of a value's numbers. The lowest float, with which models mask, does not count."""
    numeric = (x for x in tensors_in(value) if x.dtype.kind not in "Oc")
    sizes = (np.abs(x.value[~is_mask(x.value, x)] if x.is_float else x.value.astype(FLOAT64)) for x in numeric)
    return max((float(each.max(initial=0.0)) for each in sizes), default=0.0)


def within(value: Value, bound: float) -> Value:
    """Returns the value with one radius for all its numbers. A mask may move by its own last places."""

    def widened(x: Tensor) -> Tensor:
        if x.dtype == BOOL or x.dtype.kind in "Oc":
            return Tensor(x.value, x.dtype)
        if not x.is_float or not (masked := is_mask(x.value, x) & np.isfinite(x.value)).any():
            return Tensor(x.value, x.dtype, bound or None)
        return Tensor(x.value, x.dtype, np.where(masked, np.abs(x.value) * _last_places(x), bound))

    return with_tensors(value, map(widened, tensors_in(value)))


def last_places(value: Value) -> float:
    """Returns what storing a value a few times may change it by."""
    return max((largest_magnitude(x) * _last_places(x) for x in tensors_in(value) if x.is_float), default=0.0)


def _last_places(x: Tensor) -> float:
    return _LAST_PLACES * precision(x.dtype).eps


class Sensitivity:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._errors = self._random.uniform(-1, 1, 2 * _BLOCK)
        """Each block takes its own from a random place in these, which is far cheaper than drawing them."""
        self._shaken: dict[str, list[Array]] = {}
        """Until their last use, the values that differ in the second run."""
        self._noise: dict[str, float] = {}

    def follow(
        self, node: Node, model: Model, scope: Mapping[str, Value], results: Sequence[Value], sources: Mapping[str, str]
    ) -> bool:
        """Takes the second run through a node. Returns whether a right target may give quite another result.

        Such a result is not shaken, since it is to be taken from the target. `results` are the node's from the values
        in `scope`, and `sources` name those that are reshaped there.
        """
        origins = {name: sources.get(name, name) for name in node.reads if not facts(node.op).ignores_rounding}
        shaken = {name: self._second(origin, scope[name]) for name, origin in origins.items() if origin in self._shaken}
        try:
            with values_only():
                others = evaluate_in_blocks(node, model, {**scope, **shaken}) if shaken else results
        except (InvalidModel, UnsupportedModel):
            return True
        is_open, reads_floats = False, any(value.dtype in FLOATS for v in shaken.values() for value in tensors_in(v))
        for name, result, other in zip(node.outputs, results, others):
            exact, moved = tensors_in(result), tensors_in(other)
            if not shaken and all(x.is_exact for x in exact):
                continue
            is_resized = [x.shape for x in exact] != [x.shape for x in moved]
            if is_resized or facts(node.op).is_step or any(_is_choice(x, reads_floats) for x in exact):
                is_open = True
                continue
            self._noise[name] = 0.0
            self._shaken[name] = [self._shake(name, *pair, bool(node.subgraphs)) for pair in zip(exact, moved)]
            is_open |= any(x.answers or (not x.is_exact and x.judged < x.size) for x in exact)
        return is_open

    def _second(self, name: str, exact: Value) -> Value:
        pairs = zip(self._shaken[name], tensors_in(exact))
        return with_tensors(exact, (Tensor.of(array.reshape(x.shape)) for array, x in pairs))

    def _shake(self, name: str, exact: Tensor, other: Tensor, has_subgraphs: bool) -> Array:
        """Returns `other` with a random error within the radius of `exact`, and notes how far that is from `exact`."""
        radius = np.broadcast_to(0.0 if exact.final_radius is None else exact.final_radius, exact.shape)
        # The radii of a subgraph grow until they are infinite, though the specification leaves nothing open there.
        most = largest_magnitude(exact) if has_subgraphs else np.inf
        result = np.empty(exact.size, exact.dtype)
        flat = [each.reshape(-1) for each in (exact.value, other.value, radius)]
        with np.errstate(all="ignore"):
            for start in range(0, exact.size, _BLOCK):
                value, moved, reach = (each[start : start + _BLOCK] for each in flat)
                if has_subgraphs or not reach.max() < np.inf:
                    reach = np.fmin(reach, most) if has_subgraphs else np.where(reach < np.inf, reach, 0.0)
                error = self._errors[self._random.integers(_BLOCK) :][: value.size]
                if exact.is_float:
                    if is_mask(np.array([value.min(), value.max()]), exact).any():
                        masked = is_mask(value, exact)
                        reach, moved = np.where(masked, 0.0, reach), np.where(masked, value, moved)
                    moved = moved + error * (reach * _SHAKE)
                    gap = np.abs(moved - value)
                else:
                    # Toward zero, which every integer type can hold.
                    moved = moved - (np.sign(moved) * np.rint(np.abs(error) * reach)).astype(exact.dtype)
                    gap = np.abs(moved.astype(FLOAT64) - value)
                result[start : start + _BLOCK] = moved
                noise = max(_MARGIN * float(np.fmax.reduce(gap, initial=0.0)), 2 * float(reach.max()))
                self._noise[name] = max(self._noise[name], noise)
        return result

    def release(self, name: str) -> None:
        """Lets the second run go on from the first run's value."""
        self._shaken.pop(name, None)

    def is_shaken(self, name: str) -> bool:
        return name in self._shaken

    def bound(self, name: str, value: Value) -> float:
        """Returns how far a right target may stray from a value."""
        return self._noise[name] + last_places(value) if name in self._noise else 0.0


def _is_choice(x: Tensor, reads_floats: bool) -> bool:
    """Whether a result is a truth value, an index or a length. Quantized numbers merely carry noise, as floats do."""
    if x.is_float:
        return False
    return x.dtype == BOOL or x.dtype.kind in "Oc" or x.dtype.itemsize > (2 if reads_floats else 4)
