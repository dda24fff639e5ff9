"""The examples of `--like`: the nodes and runs of nodes of a user's model, with other contents and sizes."""

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from ....engine.errors import InvalidModel, UnsupportedModel
from ....engine.example import Example, complete
from ....engine.inference.infer import infer
from ....engine.ir.dtypes import NAMES
from ....engine.ir.graph import Node, element_type
from ....engine.numerics.mode import values_only
from ....engine.trace.trace import Trace
from ....generators.model_inputs import RandomInputs
from ....generators.nodes import GENERATORS
from ....generators.scope import OLDEST_OPSET, USUAL_NODES, Scope
from ....generators.seeded import Recipe
from ...errors import BadInput
from ...judging.runner import Runner
from ...judging.workers import Workers
from ...models.inputs import Given, given_inputs
from ...models.loading import open_model
from ...models.tracing import borrowed, within_limits
from ...reducing.passes.candidates import Candidate, validate, with_leaves
from ..selection import named_ops
from .mutate import neighbour
from .mutate_data import SAME_MODEL, shortened

NODES, RUNS = "like", "like-graph"
_MOST_ELEMENTS = 2**16
"""Of an input or a weight. A larger one is cut short, since `check` runs the model's own sizes."""
_KINDS_OF_EACH = 6
"""For one operator: with other attributes, dtypes, shapes or neighbours."""


def implied_limits(path: Path) -> dict[str, Any]:
    """Returns the settings that keep even a reduced case to what the model holds."""
    with tempfile.TemporaryDirectory(prefix="opdiff-") as scratch:
        model = open_model(path, Path(scratch)).model
    try:
        types = infer(model, is_lenient=True).types.values()
    except InvalidModel as error:
        raise BadInput(f"{path} is not a valid model: {error}") from None
    dtypes = {element_type(each).dtype for each in types}
    opset = model.opsets.get("", 0)
    return {
        "only": [op for op in sorted({*model.ops, "Constant"}) if op in GENERATORS.ops()],
        "dtypes": [name for dtype, name in NAMES.items() if dtype in dtypes],
        "opset": str(opset) if opset >= OLDEST_OPSET else "",
    }


class _Seed(Example):
    largest = 16 * _MOST_ELEMENTS
    """An upper bound spares computing an example that is only a start."""


@dataclass(frozen=True)
class ModelSeeds:
    seeds: dict[tuple[str, str], list[Candidate | None]]
    """By family, and by the operator of the last node. None stands for one that a batch does not need."""
    lacking: tuple[str, ...] = ()
    """The model's operators that have none."""

    @staticmethod
    def of(path: Path, given: Given, scope: Scope, ops: list[str], check_time: Callable[[], None]) -> "ModelSeeds":
        with tempfile.TemporaryDirectory(prefix="opdiff-") as scratch, Workers() as workers:
            opened = open_model(path, Path(scratch))
            random_inputs = RandomInputs(opened.model, *given_inputs(opened.model.graph, given.inputs, given.dims))
            with within_limits():
                trace = Trace(opened, random_inputs.first(), Path(scratch), has_bounds=False)
                trace.run(lambda example: borrowed(Runner(workers), example), check_time)
                seeds = _seeds(trace, scope, named_ops(ops), check_time)
        if not seeds:
            raise BadInput(f"{path} has no node that opdiff can compute within this choice of operators and dtypes")
        covered = {op for each in seeds.values() for seed in filter(None, each) for op in seed.model.ops}
        lacking = {node.op for node in trace.not_judged} - covered
        return ModelSeeds(seeds, tuple(sorted(lacking)))

    def focuses(self, _: Callable[[], dict[str, list[str]]]) -> dict[str, list[str]]:
        table = {name: [op for family, op in self.seeds if family == name] for name in (NODES, RUNS)}
        return {name: ops for name, ops in table.items() if ops}

    def _place(self, recipe: Recipe) -> int:
        return Random(repr(recipe)).randrange(len(self.seeds[recipe.family, recipe.focus]))

    def needed_for(self, recipes: Sequence[Recipe]) -> "ModelSeeds":
        """Returns only the seeds of these recipes, since all weights are too much to send with each batch."""
        needed = {((recipe.family, recipe.focus), self._place(recipe)) for recipe in recipes}
        return ModelSeeds(
            {
                arm: [seed if (arm, at) in needed else None for at, seed in enumerate(seeds)]
                for arm, seeds in self.seeds.items()
            }
        )

    def draw(self, recipe: Recipe, scope: Scope) -> Example | None:
        seed = self.seeds[recipe.family, recipe.focus][self._place(recipe)]
        assert seed
        centre = _Seed(seed.model, tuple(seed.steps))
        return neighbour(centre, Random(f"{recipe!r} walk"), scope, SAME_MODEL) or validate(seed, centre)


def _kind(trace: Trace, nodes: Iterable[Node]) -> Hashable:
    def of(node: Node) -> Hashable:
        plain = [each for each in node.attributes.items() if isinstance(each[1], int | float | str | tuple)]
        return node.op, tuple(plain), tuple((trace.store.types[name], name in trace.constant) for name in node.reads)

    return tuple(map(of, nodes))


def _pieces(trace: Trace, most_nodes: int) -> Iterator[tuple[str, list[Node]]]:
    """Yields each node alone, and with the nearest of those that lead to it."""
    judged = {node for node in trace.judged if node not in trace.nonconforming and node.op != "Constant"}
    for node in (each for each in trace.judged if each in judged):
        yield NODES, [node]
        run = [node]
        for each in run:
            makers = (trace.makers.get(name) for name in each.reads if name not in trace.constant)
            run += [m for m in dict.fromkeys(makers) if m and m in judged and m not in run][: most_nodes - len(run)]
        if run[1:]:
            yield RUNS, sorted(run, key=trace.places.__getitem__)


def _seeds(
    trace: Trace, scope: Scope, wanted: frozenset[str], check_time: Callable[[], None]
) -> dict[tuple[str, str], list[Candidate | None]]:
    kinds: dict[tuple[str, str], dict[Hashable, list[Node]]] = {}
    for family, nodes in _pieces(trace, min(scope.max_nodes, USUAL_NODES)):
        if not wanted or nodes[-1].op in wanted:
            kinds.setdefault((family, nodes[-1].op), {}).setdefault(_kind(trace, nodes), nodes)
    seeds: dict[tuple[str, str], list[Candidate | None]] = {}
    for arm, found in kinds.items():
        for nodes in Random(0).sample(list(found.values()), min(len(found), _KINDS_OF_EACH)):
            check_time()
            outputs = trace.frontier(nodes) or filter(None, nodes[-1].outputs)
            part = trace.cut(nodes, outputs, with_constants=arm[0] == RUNS)
            try:
                with values_only():
                    example = complete(*shortened(with_leaves(part, lambda _, array: array), _MOST_ELEMENTS))
            except (InvalidModel, UnsupportedModel):
                continue
            if scope.admits(example):
                seeds.setdefault(arm, []).append(Candidate(example.model, example.steps))
    return seeds
