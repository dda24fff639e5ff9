"""Symbolic dims against Python's integer arithmetic."""

import itertools
import operator

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opdiff.engine.errors import InvalidModel
from opdiff.engine.ir import dims

FLOORS = {"a": 0, "b": 0, "c": 1}
SYMBOLS = {name: dims.symbol(name, least) for name, least in FLOORS.items()}
BINDINGS = [dict(zip(FLOORS, values)) for values in itertools.product((0, 1, 2, 7), (0, 1, 3, 12), (1, 2, 5))]


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def broadcast(a, b):
    if min(a, b) < 0 or (a != b and 1 not in (a, b)):
        raise ArithmeticError
    return b if a == 1 else a


# Each as (on formulas, on integers).
OPERATIONS = {
    **{name: (getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "floordiv", "mod")},
    "min": (dims.minimum, min),
    "max": (dims.maximum, max),
    "truncate": (dims.truncate_divide, truncated),
    "broadcast": (dims.broadcast_dims, broadcast),
    "if_positive": (lambda a, b: dims.select(dims.is_positive(a), b, a), lambda a, b: b if a > 0 else a),
}
trees = st.recursive(
    st.sampled_from([*FLOORS, *FLOORS, -3, -1, 0, 1, 2, 3, 4, 6]),
    lambda inner: st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner),
    max_leaves=7,
)
thorough = settings(max_examples=500, deadline=None, derandomize=True, database=None)


def computed(tree, leaves, side):
    if not isinstance(tree, tuple):
        return leaves.get(tree, tree)
    return OPERATIONS[tree[0]][side](*(computed(operand, leaves, side) for operand in tree[1:]))


def valid_runs(*trees):
    """The bindings under which nothing is divided by zero or fails to broadcast, with each tree's value."""
    for binding in BINDINGS:
        try:
            yield binding, *(computed(tree, binding, 1) for tree in trees)
        except ArithmeticError:
            continue


@thorough
@given(trees)
@example(("floordiv", ("add", ("floordiv", "a", 2), 1), 3))
@example(("truncate", ("sub", "a", 3), ("sub", "b", 2)))
def test_a_formula_equals_the_arithmetic_that_made_it(tree):
    runs = list(valid_runs(tree))
    formula = runs and computed(tree, SYMBOLS, 0)
    for binding, value in runs:
        assert eval(str(formula), {"min": min, "max": max}, binding) == value
        assert dims.substitute(formula, binding) == value
        low, high = dims.bounds(formula)
        assert low <= value <= high


@thorough
@given(trees, trees)
@example("c", ("mul", "c", "c"))
@example(("mul", "a", "b"), "a")
def test_what_is_proved_is_true(first, second):
    if runs := list(valid_runs(first, second)):
        a, b = computed(first, SYMBOLS, 0), computed(second, SYMBOLS, 0)
        assert not dims.at_most(a, b) or all(x <= y for _, x, y in runs)
        assert not dims.vanishes_with(a, b) or all(x == 0 for _, x, y in runs if y == 0)


a, b, c = SYMBOLS.values()


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        ((a * b * 12) // (a * 4), "3*b"),
        ((a // 2) // 3, "a // 6"),
        ((2 * a + 1) % 2, "1"),
        (dims.minimum(a + 1, a, 5), "min(a, 5)"),
        (dims.maximum(2 * c * c - c, 1), "2*c*c - c"),
        (dims.truncate_divide(a, 2), "a // 2"),
        (dims.broadcast_dims(a, dims.minimum(a, 512)), "a"),
    ],
)
def test_simplification(formula, text):
    assert str(formula) == text


def test_a_length_implies_a_floor():
    assert dims.implied_floors(2 * a - 3) == {"a": 2}
    assert dims.implied_floors((c + 7) // (a * b)) == {"a": 1, "b": 1} and not dims.implied_floors(c // (a + b))
    assert [dims.implied_floors(dim) for dim in (2 * c - 1, a + 1, 3 - a, a + b - 1, a * b - 1)] == [{}] * 5


def test_division_by_zero_is_refused():
    with pytest.raises(InvalidModel, match="divided by zero"):
        a // 0
