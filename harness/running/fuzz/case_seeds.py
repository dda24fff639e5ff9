"""The examples of `--around`: a case, random walks away from it, and fresh nodes of its operator and that one's kin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from ....engine.example import Example
from ....generators.nodes import GENERATORS
from ....generators.scope import Scope
from ....generators.seeded import Recipe
from ...baseline.replay import Saved
from ...reducing.passes.kin import relatives
from ...reducing.reducer import is_reducible
from .mutate import neighbour

_FAMILY = "around"
_FRESH = ("node", "empty", "large")


@dataclass(frozen=True)
class CaseSeeds:
    centre: Example
    ops: tuple[str, ...]
    """Those of which fresh nodes are drawn."""

    @staticmethod
    def of(saved: Saved) -> "CaseSeeds":
        ops = [node.op for node in saved.example.model.graph.nodes if node.op != "Constant"]
        # Fresh nodes say nothing about a failure that needs several.
        own = ops if len(ops) == 1 else []
        kin = [each for op in own for others, is_close in relatives(op) if is_close for each in others]
        forms = [op for form in (saved.case.signature.also if saved.case and own else ()) for op in form.ops]
        related = list(dict.fromkeys(kin + forms))
        return CaseSeeds(
            saved.example, tuple(op for op in own * max(len(related), 1) + related if op in GENERATORS.ops())
        )

    def focuses(self, usual: Callable[[], dict[str, list[str]]]) -> dict[str, list[str]]:
        """Returns the operators by family. `usual` gives those of a run that is not around a case."""
        table = usual()
        fresh = {name: [op for op in self.ops if op in table.get(name, ())] for name in _FRESH}
        return {_FAMILY: list(self.centre.model.ops)[:1]} | {name: ops for name, ops in fresh.items() if ops}

    def needed_for(self, _: Sequence[Recipe]) -> "CaseSeeds":
        return self

    def draw(self, recipe: Recipe, scope: Scope) -> Example | None:
        if not recipe.number:
            return self.centre
        return neighbour(self.centre, Random(repr(recipe)), scope) if is_reducible(self.centre) else None
