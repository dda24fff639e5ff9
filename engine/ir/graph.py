"""Models as small immutable values. `proto` converts them to and from ONNX's protobuf form."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import ExternalDataInfo

from ..errors import InvalidModel, UnknownShape
from .dims import Shape
from .dtypes import NAMES, Array, DType, from_code

DEFAULT_DIALECT = "onnxruntime"
ML_DOMAIN = "ai.onnx.ml"


class StoredTensor:
    """A tensor of a loaded model, decoded only when NumPy asks for it."""

    def __init__(self, proto: TensorProto, folder: str = "") -> None:
        """`folder` holds its data file, if it has one."""
        self.proto, self.folder = proto, folder
        self.dtype = from_code(proto.data_type)
        self.shape = tuple(proto.dims)
        if self.shape and min(self.shape) < 0:
            raise InvalidModel(f"tensor {proto.name!r} has the negative shape {list(self.shape)}")

    @property
    def is_external(self) -> bool:
        return self.proto.data_location == TensorProto.EXTERNAL

    @cached_property
    def _decoded(self) -> Array:
        try:
            return numpy_helper.to_array(self.proto)
        except (ValueError, TypeError) as error:
            raise InvalidModel(f"the data of tensor {self.proto.name!r} is malformed: {error}") from None

    def _mapped(self) -> Array:
        """Not kept, so that a model may be larger than memory."""
        info = ExternalDataInfo(self.proto)
        if self.dtype.type.__module__ == "numpy" and self.dtype.kind != "O":
            with suppress(ValueError):
                path = os.path.join(self.folder, info.location)
                return np.asarray(np.memmap(path, self.dtype, "r", info.offset or 0, self.shape))
        try:
            return numpy_helper.to_array(TensorProto.FromString(self.proto.SerializeToString()), self.folder)
        except (ValueError, TypeError) as error:
            raise InvalidModel(f"the data of tensor {self.proto.name!r} is malformed: {error}") from None

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self._mapped() if self.folder and self.is_external else self._decoded, dtype=dtype, copy=copy)


Stored: TypeAlias = Array | StoredTensor


@dataclass(frozen=True, slots=True)
class TensorType:
    """What is known of a tensor before it is computed. None stands for an unknown dtype or rank."""

    dtype: DType | None = None
    dims: Shape | None = None
    known: Stored | None = field(default=None, compare=False, repr=False)
    """Its elements, if they are known. An array of objects holds symbolic integers."""

    @property
    def shape(self) -> Shape:
        """The dims. Where the rank is unknown, asking ends the shape rule and leaves its outputs unknown."""
        if self.dims is None:
            raise UnknownShape("an input has unknown rank")
        return self.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def content(self) -> Array | None:
        if self.known is None or (isinstance(self.known, StoredTensor) and self.known.is_external):
            return None
        return np.asarray(self.known)

    def __str__(self) -> str:
        dims = "..." if self.dims is None else ", ".join(map(str, self.dims))
        return f"{'?' if self.dtype is None else NAMES[self.dtype]}[{dims}]"


@dataclass(frozen=True, slots=True)
class SequenceType:
    element: TensorType
    """What holds for every item."""
    items: tuple[TensorType, ...] | None = None
    """The items one by one, if their number is known."""

    def __str__(self) -> str:
        return f"sequence({self.element})"


@dataclass(frozen=True, slots=True)
class OptionalType:
    element: TensorType | SequenceType

    def __str__(self) -> str:
        return f"optional({self.element})"


@dataclass(frozen=True, slots=True)
class MapType:
    """A map to single numbers or strings, as `ai.onnx.ml` has them."""

    key: DType
    element: TensorType
    is_listed: bool = False
    """Whether it is a sequence of such maps."""

    def __str__(self) -> str:
        text = f"map({NAMES[self.key]}, {'?' if self.element.dtype is None else NAMES[self.element.dtype]})"
        return f"sequence({text})" if self.is_listed else text


ValueType: TypeAlias = TensorType | SequenceType | OptionalType | MapType


def element_type(value_type: ValueType) -> TensorType:
    return value_type if isinstance(value_type, TensorType) else element_type(value_type.element)


def qualified(domain: str, op_type: str) -> str:
    return op_type if domain in ("", "ai.onnx") else f"{domain}::{op_type}"


def bare(op: str) -> str:
    return op.rpartition("::")[2]


def domain_of(op: str) -> str:
    return op.rpartition("::")[0]


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    op: str
    """"Div", or with its domain: "com.microsoft::RotaryEmbedding"."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    """Here as in `inputs`, an empty name skips an optional one."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Numbers, strings, tuples of them, tensors and graphs."""
    name: str = ""

    @property
    def subgraphs(self) -> list[Graph]:
        return [value for value in self.attributes.values() if isinstance(value, Graph)]

    @property
    def reads(self) -> list[str]:
        """Every value that the node needs, those that its subgraphs take from outside included."""
        return [name for name in self.inputs if name] + [name for graph in self.subgraphs for name in graph.captures]

    def __str__(self) -> str:
        return f"{self.op} node {self.name or next(filter(None, self.outputs), '')!r}"


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]
    inputs: Mapping[str, ValueType]
    outputs: Mapping[str, ValueType]
    initializers: Mapping[str, Stored] = field(default_factory=dict)

    @property
    def captures(self) -> list[str]:
        own = {*self.inputs, *self.initializers, *(name for node in self.nodes for name in node.outputs)}
        used = [name for node in self.nodes for name in node.reads] + list(self.outputs)
        return [name for name in dict.fromkeys(used) if name not in own]

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs included."""
        for node in self.nodes:
            yield node
            for graph in node.subgraphs:
                yield from graph.walk()


def renamed(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Of a graph without subgraphs. Its inputs, outputs and initializers come in the order of `names`."""

    def table(old: Mapping[str, Any]) -> dict[str, Any]:
        return {new: old[name] for name, new in names.items() if name in old}

    def listed(old: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name and names[name] for name in old)

    nodes = tuple(Node(node.op, listed(node.inputs), listed(node.outputs), node.attributes) for node in graph.nodes)
    return Graph(nodes, table(graph.inputs), table(graph.outputs), table(graph.initializers))


class Spelling(Flag):
    """How a model departs from opdiff's own way of writing it. Saved signatures hold these names."""

    TYPED_FIELDS = auto()
    INITIALIZERS_AS_INPUTS = auto()
    VALUE_INFO = auto()
    OUTPUT_TWICE = auto()
    UNNAMED_DIMS = auto()
    SPARSE_CONSTANTS = auto()
    LOCAL_FUNCTIONS = auto()
    # These four change the local functions, and do nothing without them.
    NESTED_FUNCTIONS = auto()
    FUNCTION_OVERLOADS = auto()
    ATTRIBUTE_REFERENCES = auto()
    FUNCTION_OPSETS = auto()
    INSIDE_IF = auto()
    INSIDE_LOOP = auto()
    INSIDE_SCAN = auto()
    # The rest stand in the model's metadata, where they ask onnxruntime for a way to run it.
    BASIC_LEVEL = auto()
    EXTENDED_LEVEL = auto()
    LAYOUT_LEVEL = auto()
    SAVED_AND_RELOADED = auto()
    ORT_FORMAT = auto()
    EXTERNAL_DATA = auto()
    BOUND_OUTPUTS = auto()
    CONCURRENT_CALLS = auto()


_PLAINLY = Spelling(0)


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    graph: Graph
    opsets: Mapping[str, int]
    """By domain; the default domain is ""."""
    dialect: str = DEFAULT_DIALECT
    """Whose meaning holds for an operator name that has two."""
    spelling: Spelling = _PLAINLY

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(node.op for node in self.graph.walk()))
