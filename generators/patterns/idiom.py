"""A template spells out the exact idiom. `Idiom` writes it down with a few deviations, the same for every template."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from ...engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, Array, DType
from ...engine.ir.modules import import_all
from ...engine.ir.signatures import LATEST_OPSET, signature, versions
from ...engine.numerics.tensor import Tensor
from ..builder import DoesNotFit, Ref
from ..contents import Need, contents, fitted, other_constant
from ..dynamic import resized
from ..nodes import REFUSALS, Builder
from . import deviations
from .deviations import BROADCASTING, COMMUTATIVE, Deviation

Operand: TypeAlias = Ref | Array | float | list[Any] | None
"""A value of the graph, or a constant: an array, a number in the type of the node's data, or a list of int64."""

_OTHER_DTYPES = (FLOAT16, FLOAT16, FLOAT64, FLOAT64, INT32, INT64, UINT8, BFLOAT16)


@dataclass(frozen=True, eq=False)
class Template:
    build: "Callable[[Idiom], Ref]"
    slots: tuple[tuple[str, ...], ...]
    """For each node of its longest form, the operators that may stand there."""
    weight: int = 1
    since: int = 1
    until: int = LATEST_OPSET
    """The last opset in which exporters wrote it. Later ones are drawn less often."""

    @cached_property
    def ops(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(op for slot in self.slots for op in slot))

    @cached_property
    def first_opset(self) -> int:
        return max(self.since, *(min(versions(op)[0] for op in slot) for slot in self.slots))

    @cached_property
    def other_dtypes(self) -> list[DType]:
        """Those that each step on floats has some operator for."""

        def takes(op: str, dtype: DType) -> bool:
            declared = signature(op, LATEST_OPSET)
            allowed = declared.dtypes[declared.inputs[0].type] if declared and declared.inputs else ()
            return dtype in allowed or FLOAT32 not in allowed

        return [dtype for dtype in _OTHER_DTYPES if all(any(takes(op, dtype) for op in slot) for slot in self.slots)]


_TEMPLATES: list[Template] = []


def template(
    nodes: str, weight: int = 1, since: int = 11, until: int = LATEST_OPSET
) -> Callable[[Callable[["Idiom"], Ref]], Callable[["Idiom"], Ref]]:
    """`nodes` reads "Conv Add Relu|Tanh": each may be left out, unless the builder's focus is on it."""

    def register(build: Callable[[Idiom], Ref]) -> Callable[[Idiom], Ref]:
        _TEMPLATES.append(
            Template(build, tuple(tuple(slot.split("|")) for slot in nodes.split()), weight, since, until)
        )
        return build

    return register


@cache
def templates() -> tuple[Template, ...]:
    import_all(__package__)
    return tuple(sorted(_TEMPLATES, key=lambda each: (len(each.slots), each.build.__name__)))


class Idiom:
    def __init__(self, g: Builder, template: Template, kinds: Sequence[Deviation]) -> None:
        self.g = g
        self.template = template
        self.kinds = list(kinds)
        self._is_explicit = g.chance(0.25)
        """Whether attributes are written even at their defaults, as some exporters do and some rewrites expect."""
        self.dtype = g.dtype_among([FLOAT32, *template.other_dtypes]) if g.scope.dtypes else FLOAT32
        """The type of the data that flows through."""
        self.outputs: list[Ref] = []
        """Intermediates that must be outputs of the graph too."""
        self._left = len(template.slots)
        self._places = 1
        """Among how many operands the chance of a deviation is shared just now."""
        self._inputs: list[Ref] = []
        self._constants: list[Ref] = []

    def write(self) -> Ref:
        """Adds the idiom to the graph and returns its result."""
        first = len(self.g.nodes)
        result = self.template.build(self)
        if Deviation.TWIN in self.kinds and self._inputs:
            with suppress(*REFUSALS), self.g.attempt():
                deviations.add_twin(self.g, self.g.nodes[first:], self._inputs[0])
        return result

    def deviates(self, kind: Deviation) -> bool:
        """Whether to deviate here. Of the places that could, mostly one does: the rest must still match."""
        if not (kind in self.kinds and self.g.chance(min(0.6, 1.8 / len(self.template.slots) + 0.05) / self._places)):
            return False
        if not self.g.chance(0.3):
            self.kinds.remove(kind)
        return True

    @property
    def _has_room(self) -> bool:
        return self.g.room > max(self._left, 1) + 1

    def _wanted(self, op: str) -> bool:
        return op == self.g.focus and all(node.op != op for node in self.g.nodes)

    def pick(self, ops: str) -> str:
        """One of "A|B|C" that the opset has."""
        options = [op for op in ops.split("|") if signature(op, self.g.opset)]
        if not options:
            raise DoesNotFit(f"opset {self.g.opset} has none of {ops}")
        favoured = [op for op in options if op in self.g.scope.favoured]
        options = favoured if favoured and not any(map(self._wanted, options)) and self.g.chance(0.8) else options
        return next(filter(self._wanted, options), None) or self.g.choice(options)

    def includes(self, ops: str, probability: float = 0.5) -> bool:
        """Whether to take the form of the idiom that has any of "A|B|C"."""
        return any(map(self._wanted, ops.split("|"))) or self.g.chance(probability)

    def input(
        self,
        ranks: Sequence[int] = (2, 3, 3, 4),
        least: int = 0,
        most: int = 5,
        need: Need = "moderate",
        shape: Callable[[int], Sequence[int]] | None = None,
    ) -> Ref:
        """The data: an earlier result if one fits. Its rank is usually one of `ranks`, else `least` to `most`."""
        g = self.g
        results = {name for node in g.nodes if node.op != "Constant" for name in node.outputs}
        dtypes = [FLOAT32, *self.template.other_dtypes]
        earlier = g.existing(
            lambda ref: ref.name in results and ref.dtype in dtypes and least <= ref.rank <= most, need
        )
        if earlier and shape is None and not self._inputs:
            x = earlier[0]
        else:
            if Deviation.DTYPE in self.kinds and not self._inputs:
                self.dtype = g.choice(self.template.other_dtypes or dtypes)
            others = [rank for rank in range(least, most + 1) if rank not in ranks]
            # Rewrites tell operands apart by rank, which goes wrong at the lowest.
            rank = g.choice([*others[:1], *others] if others and Deviation.RANK in self.kinds else ranks)
            dims = shape(rank) if shape else self.dims(rank)
            x = g.fresh(self.dtype, dims, need if need != "moderate" or g.chance(0.85) else "finite", "input")
        self.dtype = x.dtype
        self._inputs.append(x)
        return deviations.opaque(g, x) if self.deviates(Deviation.OPAQUE) else x

    def dims(self, rank: int) -> tuple[int, ...]:
        """Often square, where axes that an optimizer confuses still fit."""
        return (self.g.integer(2, 4 if rank < 4 else 3),) * rank if self.g.chance(0.25) else self.g.shape(rank, rank)

    def fed(self, shape: Sequence[int], need: Need = "moderate", dtype: DType | None = None) -> Ref:
        """A further operand that is known only at run time. Rewrites treat a graph input and a node's result apart."""
        x = self.g.fresh(dtype or self.dtype, shape, need, "input")
        return self.g.add("Identity", x) if self._has_room and self.g.chance(0.2) else x

    def weights(self, shape: Sequence[int], need: Need = "moderate") -> Array:
        """The contents of a constant operand."""
        return contents(self.g, self.dtype, tuple(shape), need)

    def either(self, shape: Sequence[int], need: Need = "moderate") -> Ref | Array:
        return self.fed(shape, need) if self.g.chance() else self.weights(shape, need)

    def add(self, op: str, *operands: Operand, **named: Any) -> Ref:
        """As the builder's `add`, but operands and attributes may deviate."""
        return self.add_many(op, 1, *operands, **named)[0]

    def add_many(self, op: str, count: int | Sequence[bool], *operands: Operand, **named: Any) -> list[Ref]:
        g = self.g
        outputs, kinds = (list(self.outputs), list(self._constants)), list(self.kinds)
        try:
            with g.attempt():
                results = self._node(op, count, operands, named)
        except REFUSALS:
            if not kinds:
                raise
            # The deviation made the node invalid, so this one goes without.
            (self.outputs, self._constants), self.kinds = outputs, []
            results = self._node(op, count, operands, named)
            self.kinds = kinds
        self._left -= 1
        return results

    def around(self, op: str, x: Ref) -> Ref:
        """A node from the operator's own generator, which must read x."""
        g, x = self.g, self._passed(x)
        for _ in range(4):
            with suppress(*REFUSALS):
                results = deviations.redrawn(g, op, x)
                self._left -= 1
                return results[0]
        raise DoesNotFit(f"no {op} fits")

    def _node(
        self, op: str, count: int | Sequence[bool], operands: Sequence[Operand], named: dict[str, Any]
    ) -> list[Ref]:
        g, declared = self.g, self.g.signature_of(op)
        if self._is_explicit:
            named = named | {key: usual for key, usual in declared.defaults.items() if named.get(key) is None}
        if self.deviates(Deviation.ATTRIBUTE):
            named = deviations.other_attribute(g, declared, named)
        if isinstance(first := next(iter(operands), None), Ref) and isinstance(first.value, Tensor):
            if count == 1 and self.deviates(Deviation.REDRAWN):
                return self._redrawn(op, first, self._usual(op, operands, named))
            if declared.attributes and self.deviates(Deviation.BORROWED):
                named = deviations.borrowed_attribute(g, op, named, first)
        data = next((x for x in reversed(operands) if isinstance(x, Ref) and isinstance(x.value, Tensor)), None)
        if isinstance(first, Ref) and isinstance(first.value, Tensor) and self.deviates(Deviation.AXIS):
            named = deviations.other_axis(g, declared, named, first.rank)
        if g.opset < 11 and any(np.any(np.less(named.get(name) or 0, 0)) for name in ("axis", "axes")):
            raise DoesNotFit("axes do not count from the back yet")
        swaps = len(operands) > 1 and (self.deviates(Deviation.SWAP) or (op in COMMUTATIVE and g.chance(0.1)))
        names = [each.name for each in declared.inputs if named.get(each.name) is not None]
        self._places = max(len(operands) + len(names) - 1, 1)
        inputs = [self._operand(op, each, data) for each in operands]
        named, self._places = named | {name: self._operand(op, named[name], data) for name in names}, 1
        if swaps:
            inputs[-2:] = inputs[:-3:-1]
        if inputs and self.deviates(Deviation.OPTIONAL):
            inputs, named = g.sorted_arguments(op, declared, inputs, named)
            inputs = deviations.other_operands(g, op, inputs)
        return g.add_many(op, count, *inputs, **named)

    def _usual(self, op: str, operands: Sequence[Operand], named: dict[str, Any]) -> tuple[DType, int] | None:
        """Returns the dtype and rank that a node's result has without deviations. It adds nothing to the graph."""
        kinds, constants, self.kinds, found = self.kinds, list(self._constants), [], None
        with suppress(*REFUSALS), self.g.attempt():
            [y] = self._node(op, 1, operands, named)
            found = (y.dtype, y.rank) if isinstance(y.value, Tensor) else None
            raise DoesNotFit("only its result is wanted")
        self.kinds, self._constants = kinds, constants
        return found

    def _redrawn(self, op: str, x: Ref, usual: tuple[DType, int] | None) -> list[Ref]:
        """Draws a node afresh. The rest of a template counts on the usual dtype and rank of its result."""
        y = deviations.redrawn(self.g, op, x)[0]
        if not (isinstance(y.value, Tensor) and (y.dtype, y.rank) == usual and y.tensor.size):
            raise DoesNotFit("the result is of another kind")
        return [y]

    def _operand(self, op: str, operand: Operand, data: Ref | None) -> Ref | None:
        g = self.g
        if operand is None:
            return None
        widens = op in BROADCASTING and data is not None and self.deviates(Deviation.WIDEN)
        if isinstance(operand, Ref):
            if not isinstance(operand.value, Tensor):
                return operand
            if widens and operand.name in g.feeds and operand is not data:
                return g.given(resized(operand.tensor.plain(), deviations.wider(g, operand.shape)), "input")
            return self._passed(operand)
        if isinstance(operand, float):
            operand = fitted(np.asarray(operand), data.dtype if data and data.dtype.kind != "b" else self.dtype)
        array = np.asarray(operand, INT64) if isinstance(operand, list | int) else np.asarray(operand)
        if widens and data:
            array = resized(array, deviations.wider(g, data.shape))
        if self.deviates(Deviation.CONSTANT):
            array = other_constant(g, array)
        constant = self._constant(op, array)
        is_hidden = constant.rank > 1 and self.deviates(Deviation.OPAQUE)
        return deviations.opaque(g, constant) if is_hidden else constant

    def _constant(self, op: str, array: Array) -> Ref:
        g = self.g
        if self.deviates(Deviation.COMPUTED):
            # A rewrite that guesses at an operand which it cannot know is wrong only if the operand is another.
            array = other_constant(g, array) if g.chance() else array
            return deviations.computed(g, array, op) if self._has_room and g.chance() else g.given(array, "input")
        for ref in self._constants:
            same = ref.dtype == array.dtype and ref.shape == array.shape and np.array_equal(ref.tensor.plain(), array)
            if same and g.chance(0.7):
                return ref
        self._constants.append(g.given(array, "constant" if self._has_room and g.chance(0.15) else "initializer"))
        if self._has_room and self.deviates(Deviation.SHARED):
            deviations.add_consumer(g, self._constants[-1])
        return self._constants[-1]

    def _passed(self, x: Ref) -> Ref:
        """A value on its way from one node of the idiom to the next."""
        g = self.g
        is_result = x.name not in g.inputs and x.name not in g.initializers
        if is_result and self.deviates(Deviation.OUTPUT):
            self.outputs.append(x)
        if is_result and self._has_room and self.deviates(Deviation.CONSUMER):
            deviations.add_consumer(g, x)
        if x.name in self._read() and self.deviates(Deviation.STRANGER):
            return deviations.stranger(g, x)
        if self.deviates(Deviation.OPAQUE):
            return deviations.opaque(g, x)
        return deviations.no_op(g, x) if self._has_room and self.deviates(Deviation.NO_OP) else x

    def _read(self) -> set[str]:
        return {name for node in self.g.nodes for name in node.inputs}
