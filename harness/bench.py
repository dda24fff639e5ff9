"""What a job keeps between the shards of a run, and the tasks that need no more: starting targets and replaying."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ..engine.example import Example
from ..generators.scope import Scope
from ..generators.strategies import families
from ..oracles.targets import TargetError
from .case import Case
from .causes import Hit
from .compare import Judgement, Verdict
from .judge import Judge
from .plan import Plan
from .replay import rerun
from .screening import Screen


@dataclass(frozen=True)
class Probed:
    version: str = ""
    max_opset: int | None = None
    error: TargetError | None = None


@dataclass
class Bench:
    judge: Judge
    hits: Counter[Hit] = field(default_factory=Counter)
    refusals: Counter[tuple[object, ...]] = field(default_factory=Counter)
    screens: defaultdict[str, Screen] = field(default_factory=partial(defaultdict, Screen))


_benches: dict[tuple[str, int], Bench] = {}


def bench_of(run: str, plan: Plan) -> Bench:
    key = (run, threading.get_ident())
    if key not in _benches:
        _benches[key] = Bench(Judge(plan.timeout, plan.memory))
    return _benches[key]


def release(run: str) -> None:
    """Ends this process's workers for a run."""
    for key in [key for key in _benches if key[0] == run]:
        _benches.pop(key).judge.close()


def probe(run: str, plan: Plan) -> dict[str, Probed]:
    judge = bench_of(run, plan).judge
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
    return recheck_on(bench_of(run, plan).judge, replays)


def recheck_on(judge: Judge, replays: Sequence[tuple[Case, str, Example]]) -> list[Judgement]:
    """What each target makes of a saved case today."""
    judgements = []
    for case, name, example in replays:
        timeout = min(judge.timeout, 2.0) * judge.target(name).patience if case.verdict == Verdict.TIMEOUT else None
        judgements.append(rerun(judge, name, example, case, timeout))
    return judgements
