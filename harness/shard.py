"""The work that jobs do. Tasks and results are plain data, so a job may be a local process or a Dask worker."""

import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from ..engine.dtypes import NAMES
from ..engine.example import Example
from ..engine.graph import Node, bare
from ..engine.registry import resolve
from ..engine.tensor import Tensor
from ..generators.scope import Scope
from ..generators.seeded import Recipe, generate, shrink
from ..generators.strategies import families
from ..oracles.targets import TargetError
from .case import Case
from .compare import Judgement, Verdict
from .finding import Finding
from .investigate import Cause, Hit, Investigator
from .judge import Judge
from .plan import Plan
from .reducer.search import Failure
from .replay import rerun

Arm: TypeAlias = tuple[str, str]
"""A family and the operator that it focuses on."""
Cell: TypeAlias = tuple[str, int, str, str]
"""An operator, its version, a dtype and an edge such as "empty"."""

_BATCH = 32
_ANNOUNCED = 8
"""How many examples a target that batches hears of at once. A finding ends the shard, and wastes the rest."""
_KEEPING_PACE = 3
_GRACE_SECONDS = 2.0
_REFUSALS_BEFORE_SKIPPING = 5
_RECHECK_INTERVAL = 16


@dataclass(frozen=True)
class Shard:
    run: str
    plan: Plan
    scope: Scope
    targets: list[str]
    known: dict[str, list[Case]]
    recipes: list[Recipe]
    seconds: float
    """After this long it starts no further example."""
    seconds_left: float = float("inf")
    """Of the whole run."""
    spent: dict[str, float] = field(default_factory=dict)
    """Seconds so far by target, and under "" those of generation."""


@dataclass
class ArmResult:
    examples: int = 0
    judged: int = 0
    """Those that some target outside the engine did not refuse."""
    seconds: float = 0.0
    hits: int = 0
    findings: int = 0
    cells: set[Cell] = field(default_factory=set)


@dataclass
class Explored:
    families: Counter[str] = field(default_factory=Counter)
    ops: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)
    support: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By target, operator, dtype and verdict."""
    skipped: Counter[str] = field(default_factory=Counter)
    spent: defaultdict[str, float] = field(default_factory=partial(defaultdict, float))
    arms: defaultdict[Arm, ArmResult] = field(default_factory=partial(defaultdict, ArmResult))
    causes: list[Cause] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own."""
    unfinished: list[Recipe] = field(default_factory=list)
    barren: list[Recipe] = field(default_factory=list)
    """Those that gave no example."""


@dataclass(frozen=True)
class Probed:
    version: str = ""
    max_opset: int | None = None
    error: TargetError | None = None


@dataclass
class _Bench:
    """What one job keeps between the shards of a run."""

    judge: Judge
    hits: Counter[Hit] = field(default_factory=Counter)
    refusals: Counter[tuple[object, ...]] = field(default_factory=Counter)
    opened: float = field(default_factory=time.monotonic)
    investigating: float = 0.0


_benches: dict[tuple[str, int], _Bench] = {}


def _bench(run: str, plan: Plan) -> _Bench:
    key = (run, threading.get_ident())
    if key not in _benches:
        _benches[key] = _Bench(Judge(plan.timeout, plan.memory))
    return _benches[key]


def release(run: str) -> None:
    """Ends this process's workers for a run."""
    for key in [key for key in _benches if key[0] == run]:
        _benches.pop(key).judge.close()


def probe(run: str, plan: Plan) -> dict[str, Probed]:
    judge = _bench(run, plan).judge
    judge.launch(plan.target_names)
    # While the targets start, rather than out of the first shard's time.
    for family in families().values():
        family.focuses(Scope())
    return probe_on(judge, plan)


def probe_on(judge: Judge, plan: Plan) -> dict[str, Probed]:
    judge.launch(plan.target_names)
    probed = {}
    for name in plan.target_names:
        try:
            limit = judge.worker(name).max_opset if judge.target(name).adapter else None
            probed[name] = Probed(judge.version(name), limit)
        except TargetError as error:
            probed[name] = Probed(error=error)
    return probed


def recheck(run: str, plan: Plan, replays: Sequence[tuple[Case, str, Example]]) -> list[Judgement]:
    return recheck_on(_bench(run, plan).judge, replays)


def recheck_on(judge: Judge, replays: Sequence[tuple[Case, str, Example]]) -> list[Judgement]:
    """What each target makes of a saved case today."""
    judgements = []
    for case, name, example in replays:
        timeout = min(judge.timeout, 2.0) * judge.target(name).patience if case.verdict == Verdict.TIMEOUT else None
        judgements.append(rerun(judge, name, example, case, timeout))
    return judgements


def explore(shard: Shard) -> Explored:
    """Generates, runs and judges. It returns early with a new finding, so that the finding is saved at once."""
    start = time.monotonic()
    explorer = _Explorer(shard, start)
    done = 0
    for recipe, example in explorer.examples():
        explorer.visit(recipe, example)
        done += 1
        if time.monotonic() - start > shard.seconds or any(isinstance(c, Finding) for c in explorer.result.causes):
            break
    explorer.result.unfinished = shard.recipes[done:]
    return explorer.result


class _Explorer:
    def __init__(self, shard: Shard, start: float) -> None:
        self.shard, self.result = shard, Explored()
        self.bench = _bench(shard.run, shard.plan)
        self.judge = self.bench.judge
        self.judge.launch(shard.targets)
        deadline = start + shard.seconds_left + _GRACE_SECONDS
        known = {name: list(cases) for name, cases in shard.known.items()}
        self.investigator = Investigator(
            self.judge, shard.targets, known, shard.plan.reduce_seconds, deadline, self.bench.hits
        )
        self.adapts = shard.plan.examples is None
        # The engine's verdict reuses the oracles' answers, so it comes last.
        self.targets = sorted(shard.targets, key=lambda name: name == "numpy")

    def examples(self) -> Iterator[tuple[Recipe, Example | Exception | None]]:
        recipes = self.shard.recipes
        size = _ANNOUNCED if any(self.judge.target(name).batches for name in self.targets) else _BATCH
        for first in range(0, len(recipes), size):
            batch, start = recipes[first : first + size], time.monotonic()
            generated = generate(batch, self.shard.scope)
            self.result.spent[""] += time.monotonic() - start
            self._announce([each for each in generated if isinstance(each, Example)])
            yield from zip(batch, generated)

    def _announce(self, examples: list[Example]) -> None:
        for name in self.targets:
            if self.judge.target(name).batches and not (self.adapts and self._is_over_share(name)):
                start = time.monotonic()
                self.judge.prepare(name, examples)
                self.result.spent[name] += time.monotonic() - start

    def visit(self, recipe: Recipe, example: Example | Exception | None) -> None:
        result, arm = self.result, self.result.arms[recipe.family, recipe.focus]
        arm.examples += 1
        if not isinstance(example, Example):
            result.barren.append(recipe)
            if example:
                self._fault(recipe, example)
            return
        result.families[recipe.family] += 1
        result.ops.update(set(map(bare, example.model.ops)))
        cells = [cell_of(example, node) for node in example.model.graph.nodes]
        arm.cells.update(cells)
        verdicts = {}
        for name in self.targets:
            if self.adapts and (self._is_over_share(name) or self._was_refused(name, cells)):
                result.skipped[name] += 1
                continue
            if self.judge.target(name).adapter:
                self.judge.worker(name)
            start, earlier = time.monotonic(), len(result.causes)
            try:
                verdicts[name] = self._judge(name, recipe, example)
            except TargetError:
                raise
            except Exception as error:
                self._fault(recipe, error)
            findings = sum(isinstance(cause, Finding) for cause in result.causes[earlier:])
            # Time spent reducing news is well spent: it must not cost the target or the arm their turns.
            seconds = 0.0 if findings else time.monotonic() - start
            result.spent[name] += seconds
            arm.seconds += seconds
            arm.findings += findings
            arm.hits += sum(isinstance(cause, Hit) for cause in result.causes[earlier:])
        self._count(verdicts, cells)
        outside = [verdict for name, verdict in verdicts.items() if self.judge.target(name).adapter]
        only_engine = not any(self.judge.target(name).adapter for name in self.targets)
        arm.judged += only_engine or any(verdict != Verdict.UNSUPPORTED for verdict in outside)

    def _fault(self, recipe: Recipe, error: Exception) -> None:
        self.result.faults.append(f"{recipe}\n{''.join(traceback.format_exception(error))}")

    def _judge(self, name: str, recipe: Recipe, example: Example) -> Verdict:
        target = self.judge.target(name)
        judgement = self.judge.verdict(name, example)
        failure = Failure(example, judgement) if judgement.verdict.is_finding else None
        # With its intermediates exposed, a graph is no longer the one that an optimizer would see.
        runs_kernels = target.adapter and not (target.baseline or target.infers or example.undefined)
        if not failure and runs_kernels and judgement.verdict != Verdict.UNSUPPORTED and _is_chained(example):
            failure = self.investigator.node_by_node(name, example)
        if not failure:
            return judgement.verdict
        # On a target with many bugs, reducing could take the whole run, and leave most operators unvisited.
        start = time.monotonic()
        self.investigator.hurried = self.adapts and self.bench.investigating > (start - self.bench.opened) / 2
        causes = list(self.investigator.causes(name, failure, partial(shrink, recipe, self.shard.scope)))
        self.bench.investigating += time.monotonic() - start
        if name != "numpy":
            self.result.causes += causes
            return failure.judgement.verdict
        # An oracle that is in the run has counted its own hits.
        self.result.causes += [each for each in causes if not isinstance(each, Hit) or each.target not in self.targets]
        blamed = {case.name for cases in self.investigator.known.values() for case in cases if case.target == "numpy"}
        names = [each.case.name if isinstance(each, Finding) else getattr(each, "case", "") for each in causes]
        return judgement.verdict if blamed.intersection(names) else Verdict.INCONCLUSIVE

    def _is_over_share(self, name: str) -> bool:
        """A slow target sits examples out, so that it takes no more than an even share of the time."""
        spent = {each: self.shard.spent.get(each, 0.0) + self.result.spent[each] for each in ("", *self.targets)}
        # One that keeps pace with generation is not slow, however little the others need.
        share = max(sum(spent.values()) / len(self.targets), _KEEPING_PACE * spent[""])
        return spent[name] > 1.0 + share

    def _was_refused(self, name: str, cells: list[Cell]) -> bool:
        for cell in cells:
            key = (name, *cell[:3])
            if self.bench.refusals[key] >= _REFUSALS_BEFORE_SKIPPING:
                self.bench.refusals[key] += 1
                return self.bench.refusals[key] % _RECHECK_INTERVAL != 0
        return False

    def _count(self, verdicts: dict[str, Verdict], cells: list[Cell]) -> None:
        for name, verdict in verdicts.items():
            self.result.verdicts[name, verdict.value] += 1
            # Of a graph that does not pass, it is not known which node the verdict is about.
            for op, version, dtype, _ in cells if len(cells) == 1 or verdict == Verdict.PASS else ():
                self.result.support[name, op, dtype, verdict.value] += 1
                key = (name, op, version, dtype)
                if verdict != Verdict.UNSUPPORTED:
                    # It can run this, so its refusals are about something finer than the dtype.
                    self.bench.refusals[key] = -(2**30)
                else:
                    self.bench.refusals[key] += 1


def _is_chained(example: Example) -> bool:
    nodes = example.model.graph.nodes
    return sum(node.op not in ("Constant", "Identity") for node in nodes) > 1


def cell_of(example: Example, node: Node) -> Cell:
    values = example.values[0]
    operands = [values[name] for name in (*node.inputs, *node.outputs) if name in values]
    tensors = [value for value in operands if isinstance(value, Tensor)]
    data = tensors[1:] if node.op in ("Where", "If", "Loop", "ConstantOfShape") and len(tensors) > 1 else tensors
    edge = "plain"
    if any(tensor.size == 0 for tensor in tensors):
        edge = "empty"
    elif len(example.steps) > 1:
        edge = "dynamic"
    elif data and (data[0].rank == 0 or max(data[0].shape) >= 16):
        edge = "wide" if data[0].rank else "scalar"
    return node.op, resolve(node, example.model)[1].version, NAMES[data[0].dtype] if data else "sequence", edge
