"""Einsum and Det."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..facts import note
from ..inference.rules import agree
from ..ir.dims import Dim, Shape, broadcast_dims
from ..ir.dtypes import FLOAT64, Array, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards, summation
from ..numerics.tensor import Tensor
from ..registry import operator

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Equation(NamedTuple):
    """One label for each axis. Those that an ellipsis stands for are "0", "1" and so on."""

    inputs: list[list[str]]
    output: list[str]


def _split_term(term: str) -> tuple[str, bool, str]:
    match = _TERM.fullmatch(term)
    if match is None:
        raise InvalidModel(f"{term!r} is not a term of an equation")
    return match[1], bool(match[2]), match[3]


def _parse(equation: str, ranks: Sequence[int]) -> Equation:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = [_split_term(term) for term in left.split(",")]
    require(len(terms) == len(ranks), f"the equation has {len(terms)} terms, but there are {len(ranks)} inputs")
    spans = set()
    for term, (head, dotted, tail), rank in zip(left.split(","), terms, ranks):
        spare = rank - len(head + tail)
        require(spare >= 0 if dotted else spare == 0, f"the term {term!r} does not fit rank {rank}")
        spans |= {spare} if dotted else set()
    require(len(spans) < 2, f"the ellipsis stands for {' and '.join(map(str, sorted(spans)))} dims")
    ellipsis = [str(axis) for axis in range(max(spans, default=0))]
    inputs = [[*head, *(ellipsis if dotted else ()), *tail] for head, dotted, tail in terms]
    counts = Counter(letter for head, _, tail in terms for letter in head + tail)
    if not arrow:
        return Equation(inputs, ellipsis + sorted(letter for letter, count in counts.items() if count == 1))
    head, dotted, tail = _split_term(right)
    require(dotted or not ellipsis, "the output lacks the ellipsis")
    letters = head + tail
    require(len(set(letters)) == len(letters), f"the output {right!r} repeats a label")
    require(set(letters) <= set(counts), f"the output {right!r} has a label that no input has")
    return Equation(inputs, [*head, *ellipsis, *tail])


def einsum_shape(*operands: TensorType, equation: str) -> Shape:
    parsed = _parse(equation, [operand.rank for operand in operands])
    lengths: dict[str, Dim] = {}
    for labels, operand in zip(parsed.inputs, operands):
        for label, dim in zip(labels, operand.shape):
            known = lengths.get(label, dim)
            # Runtimes also stretch a lettered dim of 1. Such a model gets its shape, and the kernel refuses it.
            stretches = label.isdigit() or 1 in (known, dim)
            lengths[label] = broadcast_dims(known, dim) if stretches else agree(known, dim, f"the label {label}")
    return tuple(lengths[label] for label in parsed.output)


@operator("Einsum", einsum_shape)
def einsum(*operands: Tensor, equation: str) -> Tensor:
    inputs, output = _parse(equation, [operand.rank for operand in operands])
    lengths: dict[str, int] = {}
    for labels, operand in zip(inputs, operands):
        for label, dim in zip(labels, operand.shape):
            if lengths.setdefault(label, dim) != dim and label.isalpha():
                raise Undefined(
                    f"the label {label} has lengths {lengths[label]} and {dim}; only an ellipsis broadcasts"
                )
    numbers = {label: number for number, label in enumerate(lengths)}

    def contract(*arrays: Array) -> Array:
        pairs = ((array, [numbers[label] for label in labels]) for array, labels in zip(arrays, inputs))
        return np.einsum(*(part for pair in pairs for part in pair), [numbers[label] for label in output])

    summed = set(lengths) - set(output)
    terms, first = math.prod(lengths[label] for label in summed), operands[0]

    def lines(at: int) -> Array:
        """An operand with a row for each of its sums."""
        kept = [numbers[label] for label in dict.fromkeys(inputs[at]) if label not in summed]
        order = [*kept, *sorted(numbers[label] for label in summed)]
        moved = np.einsum(operands[at].value, [numbers[label] for label in inputs[at]], order)
        return np.reshape(moved, (math.prod(moved.shape[: len(kept)]), terms))

    if len(operands) == 1:
        if not summed:
            return first.moved(contract)
        steps = np.max(summation.steps(lines(0), [1], first.dtype))
        return bounds.bilinear(lambda x, one: contract(x * one), first, Tensor(1, first.dtype), terms, steps)
    if len(operands) == 2 and all(summed <= set(labels) for labels in inputs):
        steps = np.max(summation.product_steps(lines(0), lines(1).T, first.dtype))
        return bounds.bilinear(contract, first, operands[1], terms, steps)
    value, sizes = contract(*(x.value for x in operands)), [bounds.magnitude(x) for x in operands]
    reach = contract(*(size + x.radii for size, x in zip(sizes, operands)))
    # The order of the partial results is open. None exceeds this, though an empty sum may multiply it later.
    floored = (np.maximum(size + x.radii, 1.0) for size, x in zip(sizes, operands))
    greatest = contract(*(_without_empty_sums(each, labels, summed) for each, labels in zip(floored, inputs)))
    if not first.is_float:
        doubted = any(not x.is_exact for x in operands)
        return Tensor(value, first.dtype).opened(doubted | ~(greatest < limits(first.dtype)[1] * (1 - 1e-12) + 1))
    eps, underflow, largest = precision(first.dtype)
    own = (
        len(operands) * (reach * eps + greatest * underflow)
        + reach * terms * precision(accumulator(first.dtype)).eps / 2
    )
    return bounds.rounded(value, np.where(greatest < largest, reach - contract(*sizes) + own, np.inf), first.dtype)


def _without_empty_sums(array: Array, labels: Sequence[str], summed: set[str]) -> Array:
    shape = [max(dim, 1) if label in summed else dim for dim, label in zip(array.shape, labels)]
    return array if array.size else np.ones(shape)


def det_shape(x: TensorType) -> Shape:
    require(x.rank >= 2, f"the input has rank {x.rank}, but needs rank 2 or more")
    agree(x.shape[-2], x.shape[-1], "the sides of a square matrix")
    return x.shape[:-2]


@operator("Det", det_shape)
def det(x: Tensor) -> Tensor:
    """Elimination with pivoting gives the exact determinant of a nearby matrix, by rows or by columns.

    By Hadamard's inequality, that moves it no more than it moves the product of their lengths.
    """
    side = x.shape[-1]
    eps, underflow, largest = precision(accumulator(x.dtype))
    settled = np.isfinite(x.value + x.radii).all((-2, -1))
    matrices = np.where(settled[..., None, None], x.value, 0.0)
    value = np.linalg.det(matrices).astype(FLOAT64)
    radius = np.zeros(value.shape)
    for axis in (-2, -1):
        lengths = np.hypot.reduce(matrices, axis, initial=0.0)
        reach = lengths + np.hypot.reduce(x.radii, axis, initial=0.0)
        greatest = np.maximum(reach, 1.0).prod(-1)
        # Some multiply the pivots as a sum of logarithms.
        logarithms = np.abs(np.log(np.maximum(np.abs(value), underflow))) + np.log(greatest)
        own = (reach.prod(-1) * (side + 1) ** 2 + np.abs(value) * 2 * logarithms) * eps + side * underflow * greatest
        radius = np.maximum(
            radius, np.where(greatest * np.exp2(side) < largest, reach.prod(-1) - lengths.prod(-1) + own, np.inf)
        )
    return bounds.rounded(value, np.where(settled, radius, np.inf), x.dtype)


note("Einsum", hazard=hazards.long_integers)
