"""Families of models, as Hypothesis strategies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from hypothesis import reject
from hypothesis import strategies as st

from ..engine.example import Example
from ..engine.ir.graph import domain_of
from ..engine.ir.modules import import_all
from ..engine.ir.signatures import signature
from ..engine.registry import OPERATORS
from .contents import Need
from .draws import Pick, drawing
from .nodes import GENERATORS, REFUSALS, Builder, live_versions, opset_spans
from .scope import Scope

_ATTEMPTS = 6


@dataclass(frozen=True)
class Family:
    name: str
    build: Callable[[Builder], Example]
    """Returns a model that holds the builder's `focus`."""
    ops: Callable[[], Sequence[str]]
    """The operators that it can be asked to focus on."""
    share: int
    """Its part of a run, relative to the other families."""
    least_nodes: int
    optional: bool
    """Whether it runs only on request."""
    on_optimizers: float
    """What is left of its share where all targets are optimizers, which need several nodes to go wrong."""

    def focuses(self, scope: Scope) -> list[str]:
        if self.least_nodes > scope.max_nodes:
            return []
        return [op for op in self.ops() if _is_within(op, scope)]


@cache
def _is_within(op: str, scope: Scope) -> bool:
    opsets = (first for first, _ in scope.within(opset_spans(op)))
    versions = (
        signature(op, live_versions(op)[-1] if domain_of(op) else opset, *OPERATORS.dialects(op)[:1])
        for opset in opsets
    )
    return op not in scope.excluded and any(
        each and all(scope.dtypes_for(op, each, p.type) for p in each.inputs + each.outputs if not p.optional)
        for each in versions
    )


_FAMILIES: dict[str, Family] = {}


def family(
    name: str,
    ops: Sequence[str] | Callable[[], Sequence[str]] = GENERATORS.ops,
    *,
    share: int = 1,
    least_nodes: int = 1,
    optional: bool = False,
    on_optimizers: float = 1.0,
) -> Callable[[Callable[[Builder], Example]], Callable[[Builder], Example]]:
    def register(build: Callable[[Builder], Example]) -> Callable[[Builder], Example]:
        _FAMILIES[name] = Family(
            name, build, ops if callable(ops) else lambda: ops, share, least_nodes, optional, on_optimizers
        )
        return build

    return register


@cache
def families() -> dict[str, Family]:
    import_all(f"{__package__}.families")
    return dict(sorted(_FAMILIES.items()))


def drafted(pick: Pick, name: str, focus: str, scope: Scope) -> tuple[Example | None, dict[str, Need]]:
    """`build`, with the inputs whose contents are free, and what those have to meet."""
    for _ in range(0 if scope.avoids(focus, 0) else _ATTEMPTS):
        try:
            example = families()[name].build(builder := Builder(pick, scope, focus))
        except REFUSALS:
            continue
        if focus in example.model.ops and scope.admits(example):
            feeds = example.steps[0].items()
            return example, {key: need for array, need in builder.drawn for key, feed in feeds if feed is array}
    return None, {}


def build(pick: Pick, name: str, focus: str, scope: Scope) -> Example | None:
    """An example of a family that holds the operator `focus`, or None if a few attempts gave none."""
    return drafted(pick, name, focus, scope)[0]


@cache
def examples(name: str, ops: tuple[str, ...] = (), scope: Scope = Scope()) -> st.SearchStrategy[Example]:  # noqa: B008
    """Examples of one family that hold any of `ops`, or any operator if none is named."""
    focuses = [op for op in families()[name].focuses(scope) if not ops or op in ops]
    if not focuses:
        raise ValueError(f"the {name} family has no model with {' or '.join(ops)} within {scope}")

    @st.composite
    def strategy(draw: st.DrawFn) -> Example:
        return build(drawing(draw), name, draw(st.sampled_from(focuses)), scope) or reject()

    return strategy()
