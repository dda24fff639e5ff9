"""What a job keeps between its tasks, and the tasks but for searching. Each task is a function of a bench."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

from ...generators.scope import Scope
from ...generators.strategies import families
from ...oracles.targets import TargetError
from ..baseline.known import Known
from ..baseline.standing import Replayed, Saved, replay
from ..budget import UNLIMITED, OutOfTime
from ..judging.judge import Judge
from ..judging.verdicts import Verdict
from ..reporting.tally import Tally
from ..triage.causes import Cause, Finding
from ..triage.finding import unreduced
from ..triage.triage import Triage
from .novelty import Novelty
from .plan import Plan
from .screening import Screen
from .selection import scope_of


class Bench:
    def __init__(self, plan: Plan, is_stopped: Callable[[], bool] = bool, *, keeps_cause: bool = False) -> None:
        self._keeps_cause = keeps_cause
        self.plan, self.judge = plan, Judge(plan.timeout, plan.memory, is_stopped)
        self.judge.scope, self.judge.is_timed = scope_of(plan), plan.examples is None and bool(plan.seconds)
        self.screens: defaultdict[str, Screen] = defaultdict(Screen)
        self.novelty = Novelty()
        self._hits: Counter[str] = Counter()

    def triage(self, targets: Sequence[str], known: Known) -> Triage:
        return Triage(
            self.judge, targets, known, self.plan.reduce_seconds, self._hits, self._keeps_cause, self.plan.since
        )


@dataclass(frozen=True)
class Probed:
    version: str = ""
    max_opset: int | None = None
    error: TargetError | None = None


def probe(bench: Bench, names: Sequence[str]) -> dict[str, Probed]:
    judge, probed = bench.judge, {}
    judge.launch(names)
    # While the targets start, rather than out of the first shard's time.
    for family in families().values():
        family.focuses(Scope())
    for name in names:
        try:
            limit = judge.worker(name).max_opset if judge.target(name).adapter else None
            probed[name] = Probed(judge.version(name), limit)
        except TargetError as error:
            probed[name] = Probed(error=error)
    return probed


def replay_all(bench: Bench, pairs: Sequence[tuple[Saved, str]]) -> list[Replayed]:
    judge, replays = bench.judge, []
    for saved, name in pairs:
        is_hang = saved.case and saved.case.verdict == Verdict.TIMEOUT and not saved.case.fixed_in
        replays.append(replay(judge, name, saved, judge.confirming_timeout(name) if is_hang else None))
    return replays


@dataclass(frozen=True)
class Improved:
    record: Finding
    causes: list[Cause]
    tally: Tally
    seconds: float


def improve(bench: Bench, record: Finding, targets: Sequence[str], known: Known, seconds: float) -> Improved:
    """One step of triage. Whatever goes wrong in it, the record stands."""
    tally, start, causes = Tally(), monotonic(), list[Cause]([record])
    bench.judge.budget = UNLIMITED.within(seconds)
    try:
        causes = bench.triage(targets, known).improve(record) or causes
    except OutOfTime:
        pass
    except TargetError:
        raise
    except Exception as error:
        tally.fault(record.case.name, error)
        causes = [unreduced(bench.judge, record.failure)]
    finally:
        bench.judge.budget = UNLIMITED
    return Improved(record, causes, tally, monotonic() - start)
