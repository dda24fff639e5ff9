"""A run cut into tests: each explores one operator of one family, or replays one case, in the calling process."""

import math
import uuid
from dataclasses import replace
from pathlib import Path

from ..generators.scope import Scope
from ..generators.seeded import Recipe
from ..generators.strategies import families
from .baseline import Baseline
from .bench import Probed, probe, recheck, release
from .campaign import usable, within_reach
from .case import Case
from .causes import Cause, Hit
from .compare import Judgement
from .events import Event, Progressed, Started
from .explorer import explore
from .plan import Plan
from .replay import open_saved
from .report import Report
from .schedule import named_ops
from .shard import Shard

_DRAWS_PER_EXAMPLE = 3


class Workers:
    """One process for each target, started when it is first needed."""

    def __init__(self) -> None:
        self.run = uuid.uuid4().hex[:12]
        self._probed: dict[str, Probed] = {}

    def probe(self, plan: Plan, names: list[str]) -> dict[str, Probed]:
        if unknown := [name for name in names if name not in self._probed]:
            self._probed |= probe(self.run, replace(plan, targets=unknown))
        return {name: self._probed[name] for name in names}

    def replay(self, plan: Plan, case: Case, target: str) -> Judgement:
        return recheck(self.run, plan, [(case, target, open_saved(Path(plan.cases, case.name)).example)])[0]

    def close(self) -> None:
        release(self.run)


def scope_of(plan: Plan) -> Scope:
    return Scope(plan.max_nodes, excluded=named_ops(plan.exclude))


class Suite:
    def __init__(self, workers: Workers, plan: Plan, save_in: Path, out: Path) -> None:
        """Starts the targets and replays the cases, to learn which causes are known."""
        self._plan, self._run, self._report = plan, workers.run, Report({})
        probed = usable(plan, workers.probe(plan, plan.target_names), self._emit)
        self.notes = self._report.notes
        self._versions = {name: each.version for name, each in probed.items()}
        self._scope = within_reach(scope_of(plan), probed)
        # New findings go to the last.
        folders = dict.fromkeys([Path(plan.cases), save_in])
        self._baselines = [Baseline(folder, out, self._run, self._emit) for folder in folders]
        for baseline in self._baselines:
            replays = baseline.replays(list(probed))
            baseline.settle(replays, recheck(self._run, plan, replays))

    def _emit(self, event: Event) -> None:
        self._report.apply(event)

    def explore(self, family: str, op: str) -> Report:
        """The report of these examples alone."""
        self._report = Report({})
        self._emit(Started(self._versions, []))
        wanted = self._plan.examples or 0
        reachable = op in families()[family].focuses(self._scope)
        draws = range(_DRAWS_PER_EXAMPLE * wanted if reachable else 0)
        recipes = [Recipe(family, op, self._plan.seed, number) for number in draws]
        while recipes and (missing := wanted - self._report.examples):
            explored = explore(self._shard(recipes[:missing]))
            recipes = explored.unfinished + recipes[missing:]
            for cause in explored.causes:
                self._keeper(cause).record(cause)
            self._emit(Progressed(explored))
        return self._report

    def _shard(self, recipes: list[Recipe]) -> Shard:
        known: dict[str, list[Case]] = {}
        for baseline in self._baselines:
            for name, cases in baseline.known.items():
                known.setdefault(name, []).extend(cases)
        return Shard(self._run, self._plan, self._scope, list(self._versions), known, recipes, math.inf)

    def _keeper(self, cause: Cause) -> Baseline:
        first, last = self._baselines[0], self._baselines[-1]
        is_old = isinstance(cause, Hit) and any(case.name == cause.case for case in first.known.get(cause.target, ()))
        return first if is_old else last
