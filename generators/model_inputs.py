"""Makes up the inputs that a user has not given, and for a decoder those of its next steps."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from ..engine.example import Example
from ..engine.ir.dims import names, substitute
from ..engine.ir.dtypes import BOOL, FLOAT32, FLOATS, INTEGERS, STRING, Array, DType, limits
from ..engine.ir.graph import (
    Graph,
    MapType,
    Model,
    Node,
    OptionalType,
    SequenceType,
    TensorType,
    ValueType,
    bare,
    element_type,
)
from ..engine.limits import LARGEST_RESULT
from ..engine.numerics.tensor import Feeds, Plain
from ..engine.trace.trace import CannotTrace, Trace
from .model_lengths import fitting_lengths

_EARLIER, _ROLE = r"past|cache|state", r"past_key_values|presents?|past|cache|state|new|next|(out|in)(put)?|[\W_]"
_POSITIVE, _LENGTH = r"scale|speed|temperature|sigma|std|variance|epsilon", r"len(gth)?s?(\b|_)"
_WIDE, _NARROW_RANGES = 64, ((1, 9), (1, 3), (0, 2))
_KEEP_VALUES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast", "Identity", "Slice", "Expand", "Transpose")


def caches(graph: Graph) -> dict[str, str]:
    """The inputs that take an output of the step before, each with that output. Their names tell."""
    outputs = {re.sub(_ROLE, "", name.lower()): name for name in graph.outputs if name not in graph.inputs}
    pairs = (
        (name, outputs.get(re.sub(_ROLE, "", name.lower())))
        for name in graph.inputs
        if re.search(_EARLIER, name.lower())
    )
    return {name: output for name, output in pairs if output and name not in graph.initializers}


class RandomInputs:
    def __init__(self, model: Model, given: Feeds, fixed: Mapping[str, int]) -> None:
        """`fixed` has the lengths that the user has set, or that follow from the given inputs."""
        self._model, self._graph, self._given = model, model.graph, given
        self._random, self._caches = np.random.default_rng(0), caches(model.graph)
        self.names = [name for name in self._graph.inputs if name not in given and name not in self._graph.initializers]
        self._lengths = fitting_lengths(model, fixed, list(self._caches)) if self.names else {}
        self._sets, self._unbounded = 0, list[str]()

    @property
    def has_steps(self) -> bool:
        """A user's own inputs stand for one step."""
        return bool(self._caches) and not self._given

    def first(self) -> Feeds:
        return self._feeds(self._given, self._lengths)

    def another(self) -> Feeds:
        """Returns other values in the same shapes."""
        self._sets += 1
        return self.first()

    def following(self, outputs: Mapping[str, Plain]) -> Feeds:
        """One more token, with each cache as the last step left it."""
        kept, lengths = {name: outputs[output] for name, output in self._caches.items()}, dict[str, int]()
        for name, declared in self._graph.inputs.items():
            dims = element_type(declared).dims or ()
            if name in kept:
                lengths |= {str(dim): n for dim, n in zip(dims, np.shape(kept[name])) if not isinstance(dim, int)}
            elif "mask" not in name and len(dims) > 1 and not isinstance(dims[1], int):
                lengths.setdefault(str(dims[1]), 1)
        return self._feeds(kept, fitting_lengths(self._model, lengths, list(self._caches)))

    def _feeds(self, given: Feeds, lengths: Mapping[str, int]) -> Feeds:
        cached = (element_type(self._graph.inputs[name]).dims or () for name in self._caches)
        past = next((lengths.get(name, 0) for dims in cached for dim in dims[1:] for name in names(dim)), 0)
        self._unbounded.clear()
        made = {
            name: self._value(name, self._graph.inputs[name], lengths, past) for name in self.names if name not in given
        }
        feeds = self._varied(given | made)
        return {name: feeds[name] for name in self._graph.inputs if name in feeds}

    def _value(self, name: str, declared: ValueType, lengths: Mapping[str, int], past: int) -> Plain:
        if isinstance(declared, OptionalType | SequenceType):
            inner = self._value(name, declared.element, lengths, past)
            return [inner] if isinstance(declared, SequenceType) else inner
        if isinstance(declared, MapType):
            return self._map(name, declared)
        assert isinstance(declared, TensorType)
        if declared.dtype is None or declared.dims is None:
            raise CannotTrace(f"input {name!r} has no declared dtype or rank; give it with --input {name}=FILE")
        shape = tuple(int(str(substitute(dim, lengths))) for dim in declared.dims)
        if np.prod(shape, dtype=float) > LARGEST_RESULT:
            raise CannotTrace(f"input {name!r} of shape {list(shape)} is past the limit of {LARGEST_RESULT} elements")
        contents = np.asarray(
            self._contents(name, declared.dtype, shape, past), STRING if declared.dtype == STRING else None
        )
        return (
            contents.astype(declared.dtype, copy=False)
            if contents.shape == shape
            else np.broadcast_to(contents, shape).astype(declared.dtype)
        )

    def _map(self, name: str, declared: MapType) -> Plain:
        """With the keys that the model knows."""
        readers = (node.attributes for node in self._graph.nodes if name in node.inputs)
        keys = next((each[key] for each in readers for key in each if key.endswith("vocabulary")), (0,))
        values = self._contents(name, np.dtype(declared.element.dtype), (len(keys),), 0).astype(declared.element.dtype)
        return dict(zip(keys, np.broadcast_to(values, len(keys)).tolist()))

    def _contents(self, name: str, dtype: DType, shape: tuple[int, ...], past: int) -> Array:
        if dtype == STRING:
            return self._random.choice(np.array(["a", "b", "cd"], STRING), shape)
        if "mask" in name.lower():
            mask = np.ones(shape)
            # The last of a batch is padded, or a runtime could ignore the mask.
            if len(shape) > 1 and mask.size and shape[-1] > 1 and (shape[0] > 1 or self._sets) and not self._caches:
                mask[-1, ..., self._random.integers(1, shape[-1]) if self._sets else -1 :] = 0
            return mask
        if dtype == BOOL:
            return self._random.random(shape) < 0.5
        readers = self._readers(name)
        if dtype in FLOATS:
            is_positive = re.search(_POSITIVE, name.lower()) or any(node.op in ("Sqrt", "Log") for node, _ in readers)
            return (
                self._random.uniform(0.5, 1.2, shape) if is_positive else self._random.standard_normal(shape, FLOAT32)
            )
        if "position" in name.lower() and shape:
            return past + np.arange(shape[-1])
        lookups = (node for node, at in readers if bare(node.op) in ("Gather", "GatherBlockQuantized") and at == 1)
        tables = ((self._table(node.inputs[0]), node.attributes.get("axis", 0)) for node in lookups)
        if heights := [table[axis] for table, axis in tables if table and table[axis]]:
            return self._random.integers(0, min(heights), shape)
        if dtype in INTEGERS:
            self._unbounded.append(name)
        return np.ones(())

    def _varied(self, feeds: Feeds) -> Feeds:
        """Gives the integers that index no table the widest range of values on which the model is still valid."""
        names = [name for name in self._unbounded if isinstance(feeds[name], np.ndarray)]
        draws = {name: list(self._draws(name, feeds)) for name in names}
        widest = feeds | {name: each[0] for name, each in draws.items()}
        if all(len(each) == 1 for each in draws.values()) or not self._flaws(widest):
            return widest
        least = self._flaws(feeds)
        for name, arrays in draws.items():
            tried = ((array, self._flaws(feeds | {name: array})) for array in arrays)
            fitting = (pair for pair in tried if pair[1] <= least and pair[1] < math.inf)
            feeds[name], least = next(fitting, (feeds[name], least))
        return feeds

    def _draws(self, name: str, feeds: Feeds) -> Iterator[Array]:
        dtype, shape = feeds[name].dtype, feeds[name].shape
        axes = [
            (length == math.prod(shape), isinstance(dim, int), length)
            for other, feed in feeds.items()
            if isinstance(feed, np.ndarray) and feed.ndim > 1
            for dim, length in zip(element_type(self._graph.inputs[other]).dims or feed.shape, feed.shape)
        ]
        if axes and re.search(_LENGTH, name.lower()):
            # Lengths measure an axis other than the batch, and most likely a dynamic one.
            _, is_fixed, longest = min(axes, key=lambda axis: axis[:2])
            lengths = np.asarray(self._random.integers((longest + 1) // 2, longest + 1, shape))
            lengths.flat[:1] = longest
            yield lengths.astype(dtype)
            if not is_fixed and len(shape) == 1:
                return
        least, most = limits(dtype)
        wide = (least, most + 1) if dtype.itemsize == 1 else (max(least, -_WIDE), _WIDE)
        for low, high in (wide, *_NARROW_RANGES):
            yield np.asarray(self._random.integers(low, high, shape)).astype(dtype)

    def _flaws(self, feeds: Feeds) -> float:
        """Returns the number of empty results, or infinity if the model is invalid on these inputs."""
        try:
            trace = Trace(Example(self._model, ()), feeds, None, has_bounds=False).run(lambda _: None, bool)
        except CannotTrace:
            return math.inf
        return sum(not trace.store.size(name) for name in trace.makers.keys() - trace.constant if name in trace.store)

    def _readers(self, name: str) -> list[tuple[Node, int]]:
        """Returns the nodes that read an input's values, perhaps moved about, each with the operand's place."""
        reached, readers = {name}, []
        for node in self._graph.nodes:
            readers += [(node, at) for at, each in enumerate(node.inputs) if each in reached]
            if node.op in _KEEP_VALUES and node.inputs[0] in reached:
                reached.add(node.outputs[0])
        return readers

    def _table(self, name: str) -> tuple[int, ...]:
        """The shape of a weight, which may be stored in another dtype."""
        maker = next((node for node in self._graph.nodes if name in node.outputs), None)
        if maker and maker.op in ("DequantizeLinear", "Cast", "Identity"):
            return self._table(maker.inputs[0])
        stored = maker.attributes.get("value") if maker else self._graph.initializers.get(name)
        return getattr(stored, "shape", ())
