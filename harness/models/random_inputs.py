"""Makes up the inputs that a user has not given, and for a decoder those of its next steps."""

import re
from collections.abc import Mapping

import numpy as np

from ...engine.ir.dims import names, substitute
from ...engine.ir.dtypes import BOOL, FLOAT32, FLOATS, STRING, Array, DType
from ...engine.ir.graph import (
    Graph,
    MapType,
    Model,
    OptionalType,
    SequenceType,
    TensorType,
    ValueType,
    bare,
    element_type,
)
from ...engine.limits import LARGEST_RESULT
from ...engine.numerics.tensor import Feeds, Plain
from ..errors import BadInput
from .lengths import fitting_lengths

_EARLIER, _ROLE = r"past|cache|state", r"past_key_values|presents?|past|cache|state|new|next|(out|in)(put)?|[\W_]"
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

    @property
    def has_steps(self) -> bool:
        """A user's own inputs stand for one step."""
        return bool(self._caches) and not self._given

    def first(self) -> Feeds:
        return self._feeds(self._given, self._lengths)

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
        made = {
            name: self._value(name, self._graph.inputs[name], lengths, past) for name in self.names if name not in given
        }
        return {name: (given | made)[name] for name in self._graph.inputs if name in given or name in made}

    def _value(self, name: str, declared: ValueType, lengths: Mapping[str, int], past: int) -> Plain:
        if isinstance(declared, OptionalType | SequenceType):
            inner = self._value(name, declared.element, lengths, past)
            return [inner] if isinstance(declared, SequenceType) else inner
        if isinstance(declared, MapType):
            return self._map(name, declared)
        assert isinstance(declared, TensorType)
        if declared.dtype is None or declared.dims is None:
            raise BadInput(f"input {name!r} has no declared dtype or rank; give it with --input {name}=FILE")
        shape = tuple(int(str(substitute(dim, lengths))) for dim in declared.dims)
        if np.prod(shape, dtype=float) > LARGEST_RESULT:
            raise BadInput(f"input {name!r} of shape {list(shape)} is past the limit of {LARGEST_RESULT} elements")
        contents = self._contents(name, declared.dtype, shape, past)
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
            return np.array("a", STRING)
        if "mask" in name.lower() or dtype == BOOL:
            mask = np.ones(shape)
            # The last of a batch is padded, or a runtime could ignore the mask.
            if len(shape) == 2 and min(shape) > 1 and "mask" in name.lower() and not self._caches:
                mask[-1, -1] = 0
            return mask
        if dtype in FLOATS:
            return self._random.standard_normal(shape, FLOAT32)
        if "position" in name.lower() and shape:
            return past + np.arange(shape[-1])
        heights = self._heights(name)
        return self._random.integers(0, min(heights), shape) if heights else np.ones(())

    def _heights(self, name: str) -> list[int]:
        """Of the tables that an input indexes."""
        reached, heights = {name}, []
        for node in self._graph.nodes:
            if node.op in _KEEP_VALUES and node.inputs[0] in reached:
                reached.add(node.outputs[0])
            elif bare(node.op) in ("Gather", "GatherBlockQuantized") and node.inputs[1] in reached:
                table = self._table(node.inputs[0])
                heights += [table[node.attributes.get("axis", 0)]] if table else []
        return list(filter(None, heights))

    def _table(self, name: str) -> tuple[int, ...]:
        """The shape of a weight, which may be stored in another dtype."""
        maker = next((node for node in self._graph.nodes if name in node.outputs), None)
        if maker and maker.op in ("DequantizeLinear", "Cast", "Identity"):
            return self._table(maker.inputs[0])
        stored = maker.attributes.get("value") if maker else self._graph.initializers.get(name)
        return getattr(stored, "shape", ())
