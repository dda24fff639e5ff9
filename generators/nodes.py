"""The table of node generators, and the builder that they draw a node with."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.facts import facts
from ..engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, STRING, DType
from ..engine.ir.graph import ML_DOMAIN, domain_of
from ..engine.ir.signatures import LATEST_OPSET, Signature, signature, versions
from ..engine.registry import OPERATORS, Table
from .builder import DoesNotFit, GraphBuilder, Ref
from .contents import Need
from .scope import OLDEST_OPSET

REFUSALS = (DoesNotFit, InvalidModel, UnsupportedModel)
"""What may end an attempt to build something. Any other exception is a fault of opdiff."""

_DTYPE_WEIGHTS = {FLOAT32: 12, INT64: 4, INT32: 4, FLOAT16: 4, FLOAT64: 4, BFLOAT16: 2}
_FIRST_OPSET_FOR_OTHER_DOMAINS = 14


class Builder(GraphBuilder):
    """A graph builder that also knows which operator is being drawn."""

    op: str
    signature: Signature
    _bound: dict[str, DType]
    _chained = False
    _around: Ref | None = None

    def grow(self, op: str, *, chained: bool = False, around: Ref | None = None) -> list[Ref]:
        """Draws a node of this operator, or raises one of `REFUSALS` and leaves the graph as it was.

        With `chained`, it gives up as soon as no earlier result will do as the node's main operand. With `around`,
        only that value will.
        """
        self._chained, self._around = chained, around
        self.op, self.signature, self._bound = op, self.signature_of(op), {}
        generate = GENERATORS.find(op, self.signature.version, self.dialect)
        if generate is None or self.signature.deprecated or op in self.scope.excluded:
            raise DoesNotFit(f"{op} has no generator in opset {self.opset}")
        if self.scope.avoids(op, self.version):
            raise DoesNotFit(f"{op} is avoided in this version")
        with self.attempt():
            generate(self)
        return [ref for ref in self.refs if ref.name in self.nodes[-1].outputs]

    def aim_at(self, op: str) -> None:
        """Chooses an opset and a dialect in which the operator exists; its current version is the likeliest."""
        spans = self.scope.within(opset_spans(op))
        if not spans:
            raise DoesNotFit(f"{op} needs another opset")
        # The newest opset is ahead of most runtimes, so it is drawn only for a version that begins there.
        usual = spans[-2] if spans[-1][0] == LATEST_OPSET and len(spans) > 1 else spans[-1]
        first, last = self.choice([usual, usual, *reversed(spans)])
        self.opset = self.integer(first, max(first, min(last, LATEST_OPSET - 1)))
        if domain_of(op) == ML_DOMAIN:
            self.ml_opset = self.choice(live_versions(op)[::-1])
        if dialects := OPERATORS.dialects(op):
            self.dialect = self.choice(dialects)

    @property
    def version(self) -> int:
        return self.signature.version

    @property
    def _data_parameter(self) -> str:
        return self.signature.input(facts(self.op).data_input).type

    def has(self, name: str) -> bool:
        """Whether this version of the operator has an attribute or input of that name."""
        return name in self.signature.attributes or any(name == each.name for each in self.signature.inputs)

    def allowed(self, parameter: str | None = None, among: Collection[DType] | None = None) -> list[DType]:
        """The dtypes of a type parameter: by default that of the first input."""
        parameter = parameter or self.signature.inputs[0].type
        bound = self._bound.get(parameter)
        dtypes = self.scope.dtypes_for(self.op, self.signature, parameter) if bound is None else (bound,)
        if self.scope.avoided and self.signature.inputs and parameter == self._data_parameter:
            dtypes = [dtype for dtype in dtypes if not self.scope.avoids(self.op, self.version, dtype)]
        return [dtype for dtype in dtypes if (among is None or dtype in among) and dtype.kind != "c"]

    def dtype(self, parameter: str | None = None, among: Collection[DType] | None = None) -> DType:
        """Draws the dtype of a type parameter, once per node."""
        parameter = parameter or self.signature.inputs[0].type
        self._bound[parameter] = self.dtype_among(self.allowed(parameter, among))
        return self._bound[parameter]

    def dtype_among(self, dtypes: Sequence[DType]) -> DType:
        dtypes = [dtype for dtype in dtypes if dtype in self.scope.dtypes] or dtypes
        if not dtypes:
            raise DoesNotFit("no dtype fits")
        return self.choice(_weighted(tuple(dtypes)))

    def operand(
        self,
        least_rank: int = 0,
        most_rank: int = 5,
        need: Need = "any",
        *,
        parameter: str | None = None,
        among: Collection[DType] | None = None,
        zero: bool = True,
        shape: Callable[[], Sequence[int]] | None = None,
        fits: Callable[[tuple[int, ...]], bool] | None = None,
    ) -> Ref:
        """The operand that a node is built around: in a graph mostly an earlier result, otherwise a new tensor.

        It fixes the dtype of `parameter`. `shape` draws the shape of a new one, and `fits` vets that of an earlier one.
        """
        parameter = parameter or self.signature.inputs[0].type
        allowed = self.allowed(parameter, among)

        def usable(ref: Ref) -> bool:
            shaped = least_rank <= ref.rank <= most_rank and (zero or 0 not in ref.shape)
            return shaped and ref.dtype in allowed and ref.name in results and (fits is None or fits(ref.shape))

        results = {name for node in self.nodes if node.op != "Constant" for name in node.outputs}
        results, chained = ({self._around.name}, True) if self._around else (results, self._chained)
        self._chained, self._around = False, None
        if results and (earlier := self.existing(usable, need)):
            chosen = self.choice(earlier) if self.chance(0.4) else earlier[0]
            self._bound[parameter] = chosen.dtype
            return chosen
        if chained and results:
            raise DoesNotFit("no earlier result fits")
        dims = shape() if shape else self.shape(least_rank, most_rank, zero=zero)
        return self.fresh(self.dtype(parameter, among), dims, need, "input" if self._has_constants else None)

    def emit(self, *inputs: Ref | None, outputs: int | Sequence[bool] = 1, **named: Any) -> list[Ref]:
        """Adds the node that is being drawn; see `add` and `add_many`."""
        return self.add_many(self.op, outputs, *inputs, **named)


@cache
def _weighted(dtypes: tuple[DType, ...]) -> tuple[DType, ...]:
    """Common types come up more often, and exotic ones share the weight of a few."""
    common = tuple(dtype for dtype in dtypes for _ in range(_DTYPE_WEIGHTS.get(dtype, 0)))
    plain = tuple(dtype for dtype in dtypes if dtype not in _DTYPE_WEIGHTS and dtype.kind in "biu")
    exotic = tuple(dtype for dtype in dtypes if dtype not in common + plain or dtype == STRING)
    return (common + plain * 2) * (2 if len(exotic) > 4 else 1) + exotic


NodeGenerator: TypeAlias = Callable[[Builder], object]
G = TypeVar("G", bound=NodeGenerator)
GENERATORS: Table[NodeGenerator] = Table(f"{__package__}.ops")


def generator(*ops: str, since: int = 1, dialect: str | None = None) -> Callable[[G], G]:
    def register(function: G) -> G:
        for op in ops:
            GENERATORS.add(op, function, since, dialect)
        return function

    return register


@cache
def live_versions(op: str) -> list[int]:
    """Of an operator of another domain: those that are not deprecated."""
    dialect = OPERATORS.dialects(op)[:1]
    return [each for each in versions(op) if (found := signature(op, each, *dialect)) and not found.deprecated]


@cache
def opset_spans(op: str) -> list[tuple[int, int]]:
    """For each version of an operator that can be generated, the first and last default-domain opset that has it."""
    known = versions(op)
    if domain_of(op):
        return [(_FIRST_OPSET_FOR_OTHER_DOMAINS, LATEST_OPSET)]
    spans = [
        (max(first, OLDEST_OPSET), following - 1) for first, following in zip(known, [*known[1:], LATEST_OPSET + 1])
    ]
    return [
        (first, last)
        for first, last in spans
        if first <= last and GENERATORS.find(op, first) and (found := signature(op, first)) and not found.deprecated
    ]
