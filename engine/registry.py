"""The table of operators, and the convention by which their parts are called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeAlias, TypeVar

from .errors import InvalidModel, UnsupportedModel
from .ir.graph import DEFAULT_DIALECT, Model, Node, domain_of
from .ir.modules import OPERATOR_MODULES, import_all
from .ir.signatures import Signature, signature, versions

Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)
T = TypeVar("T")


class Table(Generic[T]):
    """One part of every operator, by name, first opset and dialect. The modules of `package` fill it when imported."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._entries: dict[str, list[tuple[int, str | None, T]]] = {}

    def add(self, op: str, entry: T, since: int = 1, dialect: str | None = None) -> None:
        entries = self._entries.setdefault(op, [])
        if any((since, dialect) == other[:2] for other in entries):
            raise ValueError(f"{op} from opset {since} is registered twice in {self._package}")
        entries.append((since, dialect, entry))
        entries.sort(key=lambda other: -other[0])

    def load(self) -> None:
        import_all(self._package)

    def find(self, op: str, opset: int, dialect: str = DEFAULT_DIALECT) -> T | None:
        self.load()
        for since, owner, entry in self._entries.get(op, ()):
            if since <= opset and owner in (None, dialect):
                return entry
        return None

    def ops(self) -> list[str]:
        self.load()
        return sorted(self._entries)

    def dialects(self, op: str) -> list[str]:
        """Empty unless the name has a meaning that depends on the runtime."""
        self.load()
        return sorted({dialect for _, dialect, _ in self._entries.get(op, ()) if dialect})


@dataclass(frozen=True)
class Operator:
    shape: Function
    kernel: Function
    content: Function | None = None
    """Computes one element of a small integer result from symbolic elements, broadcasting like NumPy."""
    reduces: Function | None = None
    """Computes a whole small integer result from the inputs' contents, the first of which has symbolic elements."""
    moves: Sequence[int] = ()
    """The inputs whose elements the kernel only moves, so that it can move symbolic ones too."""
    body: Function | None = None
    """For an operator that ONNX lacks: the nodes of the local function that stands for it."""


OPERATORS: Table[Operator] = Table(OPERATOR_MODULES)
_ANTICIPATED = {"LayerNormalization": 17}
"""With the first opset that has it. onnxruntime's optimizer writes it into older models too."""
EVERY_INPUT = range(2**31)


def operator(op: str, shape: Function, *, since: int = 1, dialect: str | None = None, **parts: Any) -> Callable[[F], F]:
    """Registers the decorated kernel, with its shape rule, from opset `since` until a later registration."""

    def register(kernel: F) -> F:
        OPERATORS.add(op, Operator(shape, kernel, **parts), since, dialect)
        return kernel

    return register


def opset_of(op: str, model: Model) -> int:
    domain = domain_of(op)
    if domain not in model.opsets:
        raise InvalidModel(f"the model imports no opset for the domain of {op}")
    return model.opsets[domain]


@cache
def lookup(op: str, opset: int, dialect: str = DEFAULT_DIALECT) -> tuple[Operator, Signature]:
    found = OPERATORS.find(op, opset, dialect)
    declared = signature(op, opset, dialect)
    if declared is None and found and versions(op):
        raise InvalidModel(f"{op} does not exist in opset {opset}")
    if found is None or declared is None:
        raise UnsupportedModel(f"the engine lacks {op} in opset {opset}")
    return found, declared


def resolve(node: Node, model: Model) -> tuple[Operator, Signature]:
    return lookup(node.op, max(opset_of(node.op, model), _ANTICIPATED.get(node.op, 0)), model.dialect)


def is_anticipated(node: Node, model: Model) -> bool:
    """Whether the engine runs it though its opset lacks it, so that a runtime may refuse it."""
    return opset_of(node.op, model) < _ANTICIPATED.get(node.op, 0)


@cache
def parameter_names(function: Function) -> tuple[str, ...]:
    parameters: Iterable[inspect.Parameter] = inspect.signature(function).parameters.values()
    return tuple("**" if p.kind == p.VAR_KEYWORD else p.name for p in parameters if p.kind != p.VAR_POSITIONAL)


def call(
    function: Function, node: Node, declared: Signature, inputs: Sequence[Any], extras: Mapping[str, Any] | None = None
) -> Any:
    """Calls a shape rule, kernel or lowering: inputs by position, and by keyword those attributes that it names.

    Attributes carry the schema's default, or None. It may also name `version` (of the operator), `output_count`,
    `output_names` and any of `extras`. With `**attributes` it gets all attributes.
    """
    attributes = declared.defaults | dict(node.attributes)
    offered = {"version": declared.version, "output_count": len(node.outputs), **attributes, **(extras or {})}
    offered["output_names"] = node.outputs
    wanted = parameter_names(function)
    keywords = {name: offered[name] for name in (*wanted, *(attributes if "**" in wanted else ())) if name in offered}
    return function(*inputs, **keywords)
