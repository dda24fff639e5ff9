"""Symbolic dims: integer polynomials whose atoms are names, floor divisions, remainders, minima and maxima."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from ..errors import InvalidModel

FRESH_PREFIX = "?"
FRESH_NAME = re.compile(r"\?\d{12}±?")
"""Numbered at a fixed width, so that formulas sort and measure alike however many names were made before."""
LONGEST_FORMULA = 300
"""In characters. A longer one gives way to a fresh name, or a deep graph could double it at every node."""
_fresh_numbers = itertools.count()


class Atom(NamedTuple):
    """A factor that polynomial arithmetic cannot look into. Atoms sort and compare by their text."""

    text: str
    kind: str
    args: tuple[Dim, ...]
    low: float
    high: float

    def __hash__(self) -> int:
        return hash(self.text)


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = dict[Monomial, int]


class Expr:
    """A polynomial that is not a constant. `==` compares formulas, so unequal ones may still agree at run time."""

    __slots__ = ("_text", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._text = ""

    def __add__(self, other: Dim) -> Dim:
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _polynomial(terms)

    def __mul__(self, other: Dim) -> Dim:
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + a * b
        return _polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return modulo(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return modulo(other, self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        if not self._text:
            ordered = sorted(self.terms.items(), key=lambda term: (term[1] < 0, not term[0], term[0]))
            self._text = " + ".join(_term_text(*term) for term in ordered).replace("+ -", "- ")
        return self._text


Dim: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Dim, ...]


def _term_text(monomial: Monomial, factor: int) -> str:
    if not monomial:
        return str(factor)
    if factor == 1 and len(monomial) == 1:
        return monomial[0].text
    factors = "*".join(f"({atom.text})" if atom.kind in ("//", "%") else atom.text for atom in monomial)
    return {1: "", -1: "-"}.get(factor, f"{factor}*") + factors


def _terms(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, Expr) else {(): int(dim)}


def _polynomial(terms: Terms) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    return Expr(terms) if any(terms) else terms.get((), 0)


def _atom(text: str, kind: str, args: tuple[Dim, ...], low: float, high: float) -> Expr:
    return Expr({(Atom(text, kind, args, low, high),): 1})


def _lone_atom(dim: Dim) -> Atom | None:
    if isinstance(dim, Expr) and len(dim.terms) == 1:
        [(monomial, factor)] = dim.terms.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def _operand_text(dim: Dim) -> str:
    atom = _lone_atom(dim)
    bare = (isinstance(dim, int) and dim >= 0) or (atom is not None and atom.kind in ("name", "min", "max"))
    return str(dim) if bare else f"({dim})"


def symbol(name: str, least: int = 0) -> Expr:
    return _atom(name, "name", (), least, math.inf)


def fresh(*, signed: bool = False) -> Expr:
    """A new name, for a dim (or, if signed, any integer) that is known only at run time."""
    name = f"{FRESH_PREFIX}{next(_fresh_numbers):012}"
    return _atom(f"{name}±", "name", (), -math.inf, math.inf) if signed else symbol(name)


def names(dim: Dim) -> set[str]:
    found: set[str] = set()
    for monomial in _terms(dim):
        for atom in monomial:
            found.update([atom.text] if atom.kind == "name" else set().union(*map(names, atom.args)))
    return found


def is_fresh(dim: Dim) -> bool:
    """Whether the dim depends on something that is known only at run time."""
    return isinstance(dim, Expr) and FRESH_PREFIX in repr(dim)


def is_signed(dim: Dim) -> bool:
    """Whether the dim depends on a run-time integer that is no dim of anything."""
    return isinstance(dim, Expr) and "±" in repr(dim)


def implied_floors(dim: Dim) -> dict[str, int]:
    """The least values of names that a length shows: it is not negative, and nothing in it is divided by zero."""
    terms = _terms(dim)
    monomial = max(terms)
    if len(terms) == 2 and terms.get((), 0) < 0 < terms[monomial] and [atom.kind for atom in monomial] == ["name"]:
        least = -(terms[()] // terms[monomial])
        return {monomial[0].text: least} if least > monomial[0].low and not is_fresh(dim) else {}
    divisors = (_terms(atom.args[1]) for monomial in terms for atom in monomial if atom.kind == "//")
    factors = (atom for divisor in divisors if len(divisor) == 1 for atom in next(iter(divisor)))
    return {atom.text: 1 for atom in factors if atom.kind == "name" and atom.low == 0 and FRESH_PREFIX not in atom.text}


def vanishes_with(dim: Dim, other: Dim) -> bool:
    """Whether dim is 0 wherever the other is. False means only that no proof was found."""
    terms = _terms(other)
    if dim == other or len(terms) != 1 or other == 0:
        return dim == other
    factors = [atom for atom in next(iter(terms)) if atom.low < 1]
    return all(all(atom in monomial for monomial in _terms(dim)) for atom in factors)


def substitute(dim: Dim, bindings: Mapping[str, Dim]) -> Dim:
    if isinstance(dim, int):
        return dim

    def rebuilt(atom: Atom) -> Dim:
        if atom.kind == "name":
            return bindings.get(atom.text, Expr({(atom,): 1}))
        return _BUILDERS[atom.kind](*(substitute(arg, bindings) for arg in atom.args))

    return total(factor * product(map(rebuilt, monomial)) for monomial, factor in dim.terms.items())


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def total(dims: Iterable[Dim]) -> Dim:
    return sum(dims, start=0)


def bounds(dim: Dim) -> tuple[float, float]:
    """An interval that holds the dim under every binding."""
    low: float = 0
    high: float = 0
    for monomial, factor in _terms(dim).items():
        ends: list[float] = [factor, factor]
        for atom in monomial:
            corners = [end * side if end and side else 0 for end in ends for side in (atom.low, atom.high)]
            ends = [min(corners), max(corners)]
        low, high = low + ends[0], high + ends[1]
    return low, high


def at_most(a: Dim, b: Dim, depth: int = 3) -> bool:
    """Whether a <= b under every binding. False means only that no proof was found."""
    gap = b - a
    if isinstance(gap, int):
        return gap >= 0
    if bounds(gap)[0] >= 0 or bounds(_from_floors(gap))[0] >= 0:
        return True
    for monomial, factor in gap.terms.items() if depth else ():
        if len(monomial) != 1:
            continue
        [atom] = monomial
        rest = gap - Expr({monomial: factor})
        if atom.kind in ("min", "max"):
            quantifier = all if (atom.kind == "min") == (factor > 0) else any
            if quantifier(at_most(0, rest + factor * arg, depth - 1) for arg in atom.args):
                return True
        elif atom.kind == "//" and isinstance(divisor := atom.args[1], int) and divisor > 0:
            # divisor * quotient lies between dividend - (divisor - 1) and dividend.
            scaled = atom.args[0] - (divisor - 1 if factor > 0 else 0)
            if at_most(1 - divisor, divisor * rest + factor * scaled, depth - 1):
                return True
    return False


def _from_floors(dim: Expr) -> Dim:
    """The polynomial in how far each atom exceeds its least value. With n >= 1, 2*n*n - n has no negative term left."""
    if not any(atom.low > 0 for monomial in dim.terms if len(monomial) > 1 for atom in monomial):
        return dim

    def shifted(atom: Atom) -> Dim:
        floor = int(max(atom.low, 0))
        return Expr({(atom._replace(low=atom.low - floor, high=atom.high - floor),): 1}) + floor

    return total(factor * product(map(shifted, monomial)) for monomial, factor in dim.terms.items())


def _extreme(kind: str, dims: tuple[Dim, ...]) -> Dim:
    pick = min if kind == "min" else max
    if all(isinstance(dim, int) for dim in dims):
        return pick(dim for dim in dims if isinstance(dim, int))

    def beats(a: Dim, b: Dim) -> bool:
        return at_most(a, b) if kind == "min" else at_most(b, a)

    kept: list[Dim] = []
    for dim in _flattened(kind, dims):
        if not any(beats(other, dim) for other in kept):
            kept = [other for other in kept if not beats(dim, other)] + [dim]
    if len(kept) == 1:
        return kept[0]
    kept.sort(key=lambda dim: (isinstance(dim, int), str(dim)))
    lows, highs = zip(*map(bounds, kept))
    return _atom(f"{kind}({', '.join(map(str, kept))})", kind, tuple(kept), pick(lows), pick(highs))


def _flattened(kind: str, dims: Iterable[Dim]) -> list[Dim]:
    atoms = ((dim, _lone_atom(dim)) for dim in dims)
    return [arg for dim, atom in atoms for arg in (atom.args if atom and atom.kind == kind else (dim,))]


def minimum(*dims: Dim) -> Dim:
    return _extreme("min", dims)


def maximum(*dims: Dim) -> Dim:
    return _extreme("max", dims)


def _split_multiples(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """(q, r) with a == q*b + r, taking into q the terms of a that b visibly divides."""
    if a == b:
        return 1, 0
    if len(_terms(b)) > 1:
        return 0, a
    [(divisor_atoms, divisor)] = _terms(b).items()
    quotient: Terms = {}
    for monomial, factor in _terms(a).items():
        left = list(monomial)
        for atom in divisor_atoms:
            if atom in left:
                left.remove(atom)
        if len(left) + len(divisor_atoms) == len(monomial) and (factor % divisor == 0 or not monomial):
            quotient[tuple(left)] = factor // divisor
    whole = _polynomial(quotient)
    return whole, a - whole * b


def floor_divide(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise InvalidModel(f"{a} is divided by zero")
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if isinstance(b, int) and b < 0:
        return floor_divide(-a, -b)
    whole, rest = _split_multiples(a, b)
    if rest == 0 or (at_most(0, rest) and at_most(rest + 1, b)):
        return whole
    common = math.gcd(*_terms(rest).values(), *_terms(b).values())
    rest, b = (_polynomial({m: factor // common for m, factor in _terms(dim).items()}) for dim in (rest, b))
    low, high = bounds(rest)
    if isinstance(b, int):
        offset = _terms(rest).get((), 0)
        inner = _lone_atom(rest - offset)
        if inner and inner.kind == "//" and isinstance(inner.args[1], int):
            return whole + floor_divide(inner.args[0] + offset * inner.args[1], inner.args[1] * b)
        low, high = (end if math.isinf(end) else end // b for end in (low, high))
    elif bounds(b)[0] >= 0:
        low, high = min(low, 0), max(high, 0)
    else:
        low, high = -math.inf, math.inf
    return whole + _atom(f"{_operand_text(rest)} // {_operand_text(b)}", "//", (rest, b), low, high)


def modulo(a: Dim, b: Dim) -> Dim:
    """The remainder of `floor_divide`: it takes the sign of b."""
    if b == 0:
        raise InvalidModel(f"{a} is divided by zero")
    if isinstance(a, int) and isinstance(b, int):
        return a % b
    _, rest = _split_multiples(a, b)
    if rest == 0 or (at_most(0, rest) and at_most(rest + 1, b)):
        return rest
    low, high = bounds(b)
    return _atom(f"{_operand_text(rest)} % {_operand_text(b)}", "%", (rest, b), min(low + 1, 0), max(high - 1, 0))


def ceil_divide(a: Dim, b: Dim) -> Dim:
    """For b > 0."""
    return floor_divide(a + b - 1, b)


def truncate_divide(a: Dim, b: Dim) -> Dim:
    """Division that rounds toward zero, as ONNX's integer Div does."""
    if at_most(0, b):
        return floor_divide(maximum(a, 0), b) - floor_divide(maximum(-a, 0), b)
    if at_most(b, 0):
        return -truncate_divide(a, -b)
    return truncate_divide(a, maximum(b, -b, 0)) * maximum(minimum(b, 1), -1)


def is_positive(dim: Dim) -> Dim:
    """1 where the dim is above zero and 0 elsewhere: a condition in a form that formulas can hold."""
    return minimum(maximum(dim, 0), 1)


def select(condition: Dim, if_true: Dim, if_false: Dim) -> Dim:
    """Chooses by a condition that is 0 or 1."""
    return if_false + condition * (if_true - if_false)


def broadcast_dims(*dims: Dim) -> Dim:
    """The common length of dims that are each 1 or that length."""
    distinct = list(dict.fromkeys(dim for dim in _flattened("broadcast", dims) if dim != 1))
    fixed = [dim for dim in distinct if isinstance(dim, int)]
    if len(fixed) > 1:
        raise InvalidModel(f"lengths {fixed[0]} and {fixed[1]} do not broadcast")
    if fixed:
        return fixed[0]
    kept = [dim for dim in distinct if not any(_is_capped(dim, other) for other in distinct)]
    if len(kept) < 2:
        return kept[0] if kept else 1
    kept.sort(key=str)
    listed = ", ".join(map(str, kept))
    # Not simply the maximum: 0 against 1 gives 0.
    return _atom(f"max({listed})*min({listed}, 1)", "broadcast", tuple(kept), 0, math.inf)


def _is_capped(dim: Dim, full: Dim) -> bool:
    """Whether dim is min(full, c) with c >= 1. The two then broadcast to full, or not at all."""
    atom = _lone_atom(dim)
    if atom is None or atom.kind != "min" or full not in atom.args:
        return False
    return all(arg == full or at_most(1, arg) for arg in atom.args)


_BUILDERS: dict[str, Callable[..., Dim]] = {
    "//": floor_divide,
    "%": modulo,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast_dims,
}
