"""An operator version's inputs, outputs, attributes and types: from onnx's schemas, or declared for contrib ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, defs, helper

from ..errors import InvalidModel, UnsupportedModel, require
from .dtypes import ALL, BY_NAME, SCHEMA_NAMES, DType
from .graph import (
    ML_DOMAIN,
    Graph,
    MapType,
    Node,
    SequenceType,
    StoredTensor,
    TensorType,
    ValueType,
    domain_of,
    qualified,
)
from .modules import OPERATOR_MODULES, import_all

LATEST_OPSET = defs.onnx_opset_version()
_TENSOR_STRINGS = {dtype: f"tensor({SCHEMA_NAMES[dtype]})" for dtype in ALL}
_ATTRIBUTE_KINDS: dict[type, int] = {
    int: AttributeProto.INT,
    float: AttributeProto.FLOAT,
    str: AttributeProto.STRING,
    tuple: AttributeProto.INTS,
    list: AttributeProto.FLOATS,
}
_SINGLE_VALUES: dict[int, Any] = {
    AttributeProto.INT: int,
    AttributeProto.FLOAT: float,
    AttributeProto.STRING: str,
    AttributeProto.TENSOR: np.ndarray | StoredTensor,
    AttributeProto.GRAPH: Graph,
    AttributeProto.TYPE_PROTO: ValueType,
}
_LIST_ITEMS: dict[int, type] = {AttributeProto.INTS: int, AttributeProto.FLOATS: float, AttributeProto.STRINGS: str}


class Parameter(NamedTuple):
    name: str
    type: str
    """A key of `Signature.types`."""
    optional: bool = False
    variadic: bool = False
    homogeneous: bool = True


class Attribute(NamedTuple):
    kind: int
    """An `AttributeProto.AttributeType`."""
    default: Any = None
    required: bool = False


@dataclass(frozen=True, eq=False)
class Signature:
    version: int
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    types: Mapping[str, frozenset[str]]
    attributes: Mapping[str, Attribute]
    deprecated: bool = False

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Every attribute, with None for those that have no default."""
        return {name: attribute.default for name, attribute in self.attributes.items()}

    @cached_property
    def dtypes(self) -> dict[str, tuple[DType, ...]]:
        """The element types that each type parameter allows, plainest first."""
        return {
            name: tuple(dtype for dtype in ALL if any(_holds(text, dtype) for text in allowed))
            for name, allowed in self.types.items()
        }

    def input(self, position: int) -> Parameter:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output(self, position: int) -> Parameter:
        return self.outputs[min(position, len(self.outputs) - 1)]

    def check(self, node: Node, inputs: Sequence[ValueType | None]) -> dict[str, DType]:
        """Refuses a node that does not fit; otherwise returns the dtype that its inputs give each type parameter."""
        _check_arity("input", node.inputs, self.inputs)
        _check_arity("output", node.outputs, self.outputs)
        for name, attribute in self.attributes.items():
            if attribute.required and name not in node.attributes:
                raise InvalidModel(f"the required attribute {name} is missing")
        for name, value in node.attributes.items():
            self._check_attribute(node, name, value)
        bound: dict[str, DType] = {}
        for position, given in enumerate(inputs):
            if given is None or (text := type_string(given)) is None:
                continue
            parameter = self.input(position)
            if text not in self.types[parameter.type]:
                raise InvalidModel(f"input {parameter.name} cannot be a {text}")
            if isinstance(given, TensorType) and given.dtype is not None and parameter.homogeneous:
                first = bound.setdefault(parameter.type, given.dtype)
                if first != given.dtype:
                    raise InvalidModel(f"input {parameter.name} is {given.dtype}, but an earlier input is {first}")
        return bound

    def _check_attribute(self, node: Node, name: str, value: Any) -> None:
        if name not in self.attributes:
            # No schema lists a contrib operator's attributes, so a runtime may know more of them than the engine.
            if node.op not in _schemas():
                raise UnsupportedModel(f"the engine lacks the attribute {name} of {node.op}")
            raise InvalidModel(f"there is no attribute {name} in version {self.version}")
        kind = self.attributes[name].kind
        if kind in _LIST_ITEMS:
            fits = isinstance(value, tuple | list) and all(isinstance(item, _LIST_ITEMS[kind]) for item in value)
        else:
            fits = isinstance(value, _SINGLE_VALUES.get(kind, object))
        if not fits:
            raise InvalidModel(f"attribute {name} must be of type {AttributeProto.AttributeType.Name(kind)}")


def _holds(text: str, dtype: DType) -> bool:
    """A map holds its values."""
    return _TENSOR_STRINGS[dtype] in text or f",{SCHEMA_NAMES[dtype]})" in text


def _check_arity(side: str, names: Sequence[str], parameters: Sequence[Parameter]) -> None:
    if len(names) > len(parameters):
        require(parameters and parameters[-1].variadic, f"{len(names)} {side}s, but at most {len(parameters)} fit")
    if parameters and parameters[-1].variadic and len(names) < len(parameters) - 1:
        raise InvalidModel(f"{len(names)} {side}s, but {len(parameters) - 1} must be listed, if only by an empty name")
    if parameters and parameters[-1].variadic and side == "input" and "" in names[len(parameters) - 1 :]:
        raise InvalidModel(f"one of the {side}s {parameters[-1].name} is missing")
    for position, parameter in enumerate(parameters):
        if not parameter.optional and not (position < len(names) and names[position]):
            raise InvalidModel(f"the required {side} {parameter.name} is missing")


def type_string(value_type: ValueType) -> str | None:
    """A type as the schemas spell it, or None if its dtype is unknown."""
    if isinstance(value_type, TensorType):
        return None if value_type.dtype is None else _TENSOR_STRINGS[value_type.dtype]
    if isinstance(value_type, MapType) and value_type.element.dtype is not None:
        text = f"map({SCHEMA_NAMES[value_type.key]},{SCHEMA_NAMES[value_type.element.dtype]})"
        return f"seq({text})" if value_type.is_listed else text
    inner = type_string(value_type.element)
    return inner and f"{'seq' if isinstance(value_type, SequenceType) else 'optional'}({inner})"


def required(kind: type) -> Attribute:
    return Attribute(_ATTRIBUTE_KINDS[kind], required=True)


_DECLARED: dict[tuple[str, str | None], Signature] = {}


def declare(
    op: str,
    inputs: str,
    outputs: str,
    types: Mapping[str, Iterable[DType]],
    attributes: Mapping[str, Any] | None = None,
    dialect: str | None = None,
) -> None:
    """Gives a signature to an operator that onnx has no schema for.

    Inputs and outputs read "x:T ids:int64 bias:T?", where "?" marks an optional one, and "*" any number of mixed
    types. An attribute is given by its default, by its type if it has none (tuple for integers, list for floats), or as
    `required(type)`.
    """

    def parameters(text: str) -> tuple[Parameter, ...]:
        pairs = (word.split(":") for word in text.split())
        return tuple(
            Parameter(name, kind.rstrip("?*"), "?" in kind, "*" in kind, "*" not in kind) for name, kind in pairs
        )

    def attribute(value: Any) -> Attribute:
        if isinstance(value, Attribute):
            return value
        if isinstance(value, type):
            return Attribute(_ATTRIBUTE_KINDS[value])
        return Attribute(_ATTRIBUTE_KINDS[type(value)], float(np.float32(value)) if type(value) is float else value)

    ins, outs = parameters(inputs), parameters(outputs)
    allowed = {
        name: frozenset(_TENSOR_STRINGS[dtype] for dtype in types.get(name) or [BY_NAME[name]])
        for name in dict.fromkeys(parameter.type for parameter in ins + outs)
    }
    declared = {name: attribute(value) for name, value in (attributes or {}).items()}
    _DECLARED[op, dialect] = Signature(1, ins, outs, allowed, declared)


@cache
def _schemas() -> dict[str, dict[int, defs.OpSchema]]:
    schemas: dict[str, dict[int, defs.OpSchema]] = {}
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        schemas.setdefault(qualified(schema.domain, schema.name), {})[schema.since_version] = schema
    return schemas


def standard_ops() -> list[str]:
    return sorted(op for op in _schemas() if domain_of(op) in ("", ML_DOMAIN))


def _declared() -> Mapping[tuple[str, str | None], Signature]:
    import_all(OPERATOR_MODULES)
    return _DECLARED


@cache
def versions(op: str) -> list[int]:
    """The opsets in which the operator changed, in order. Empty for one that neither onnx nor `declare` knows."""
    return [1] if any(op == declared for declared, _ in _declared()) else list(_schemas().get(op, ()))


@cache
def signature(op: str, opset: int, dialect: str | None = None) -> Signature | None:
    declared = _declared().get((op, dialect)) or _declared().get((op, None))
    if declared:
        return declared
    version = max((version for version in versions(op) if version <= opset), default=None)
    return None if version is None or op not in _schemas() else _from_schema(op, version)


def _plain_type(text: str) -> str:
    return re.sub(r"(map\(\w+), ?(?:tensor\((\w+)\)|(\w+))", r"\1,\2\3", text)


@cache
def _from_schema(op: str, version: int) -> Signature:
    schema = _schemas()[op][version]
    option = defs.OpSchema.FormalParameterOption

    def parameters(formals: Sequence[Any]) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(
                formal.name,
                formal.type_str,
                optional=formal.option == option.Optional or formal.min_arity == 0,
                variadic=formal.option == option.Variadic,
                homogeneous=formal.is_homogeneous,
            )
            for formal in formals
        )

    def default(proto: AttributeProto) -> Any:
        return plain_attribute(helper.get_attribute_value(proto)) if proto.type else None

    return Signature(
        version,
        parameters(schema.inputs),
        parameters(schema.outputs),
        {formal.type_str: frozenset(map(_plain_type, formal.types)) for formal in [*schema.inputs, *schema.outputs]},
        {
            name: Attribute(attribute.type.value, default(attribute.default_value), attribute.required)  # type: ignore[attr-defined]
            for name, attribute in sorted(schema.attributes.items())
        },
        schema.deprecated,
    )


def plain_attribute(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(plain_attribute, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value
