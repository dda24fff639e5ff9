"""Einsum and Det."""

import numpy as np

from ..contents import fitted
from ..nodes import Builder, generator
from .products import product_need

# Mixed cases and no alphabetical order, since an implicit output sorts its labels.
_ALPHABETS = ("abcdefghijklmn", "kibjhamcdnlfeg", "bAaBzZcCdDeEfF")


@generator("Einsum")
def einsum(g: Builder) -> None:
    letters = iter(g.choice(_ALPHABETS))
    first = g.operand(0, 4, product_need(g))
    span = g.integer(0, min(first.rank, 2)) if g.chance(0.3) else None
    start = g.integer(0, first.rank - (span or 0))
    batch = first.shape[start : start + (span or 0)]
    lengths: dict[str, int] = {}

    def label(length: int, reuse: float) -> str:
        same = [letter for letter, other in lengths.items() if other == length]
        letter = g.choice(same) if same and g.chance(reuse) else next(letters)
        lengths[letter] = length
        return letter

    def with_ellipsis(term: list[str], at: int) -> list[str]:
        return [*term[:at], "...", *term[at:]]

    term = [label(dim, 0.25) for dim in first.shape[:start] + first.shape[start + len(batch) :]]
    terms, operands = [term if span is None else with_ellipsis(term, start)], [first]
    for _ in range(g.choice((0, 1, 1, 1, 1, 2))):
        shared = g.permutation(list(lengths))[: g.integer(0, min(len(lengths), 3))]
        roomy = np.prod([*lengths.values(), *batch]) < 300
        term = g.permutation(shared + [label(g.dim(), 0.1) for _ in range(g.integer(0, 2 if roomy else 0))])
        if span is not None and g.chance(0.7):
            term = with_ellipsis(term, g.integer(0, len(term)))
        own_batch = [1 if g.chance(0.25) else dim for dim in batch]
        shape = [dim for each in term for dim in (own_batch if each == "..." else [lengths[each]])]
        terms.append(term)
        operands.append(g.tensor(first.dtype, shape, "moderate"))
    space = g.choice(("", "", " "))
    equation = f",{space}".join("".join(term) for term in terms)
    if g.chance(0.7):
        kept = g.permutation(list(lengths))[: g.integer(0, min(len(lengths), 4))]
        output = kept if span is None else with_ellipsis(kept, g.integer(0, len(kept)))
        equation += f"{space}->{space}{''.join(output)}"
    g.emit(*operands, equation=equation or "->")


@generator("Det")
def det(g: Builder) -> None:
    side = g.dim() if g.empty else g.width(most=17, longest=0)
    shape = (*g.shape(int(g.empty and side > 0), 2), side, side) if side < 7 else (side, side)
    if side < 7:
        square = g.operand(2, 4, product_need(g), shape=lambda: shape, fits=lambda dims: dims[-1] == dims[-2] < 7)
        g.emit(square)
        return
    # A large random matrix is too near to singular for a sharp bound; a noisy permutation is not, and needs pivoting.
    rng = g.rng()
    g.emit(g.given(fitted(rng.permutation(np.eye(side)) + rng.uniform(-1, 1, shape) / side, g.dtype())))
