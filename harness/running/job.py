"""A job is a process that performs tasks. This is what it keeps between them, and the tasks other than searching."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from ...engine.example import Example
from ...generators.corpus import Corpus
from ...generators.seeded import Origin
from ...oracles.targets import TargetError
from ..baseline.case import Case, Status
from ..baseline.feature import Features
from ..baseline.match import Known
from ..budget import UNLIMITED, OutOfTime
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.workers import Workers
from ..reporting.tally import Tally
from ..triage.causes import Cause, Match, Unsaved
from ..triage.describe import unreduced
from ..triage.pipeline import Triage, probe
from ..triage.recorder import Recorder
from .config import Config
from .selection import scope_of

_PROBE_INTERVAL = 8


@dataclass(frozen=True)
class Context:
    """What the run knew when it handed out a task."""

    targets: Sequence[str]
    known: Known = field(default_factory=Known)
    well_probed: frozenset[str] = frozenset()
    """The cases that have been hit so often that only a sample of further hits is probed."""


class Job:
    def __init__(self, config: Config, is_stopped: Callable[[], bool] = bool, *, keeps_cause: bool = False) -> None:
        self.config, self.scope, self.keeps_cause, self.deadline = config, scope_of(config), keeps_cause, UNLIMITED
        self.workers = Workers(config.timeout, config.memory, lambda: is_stopped() or self.deadline.is_spent)
        self.save: Callable[[Unsaved], object]
        """Sends a failure to the run at once. The executor sets it for each task."""
        self.coverage, self.corpus = set[int](), Corpus()

    def recorder(
        self,
        context: Context,
        is_kept: Callable[[Observation], bool] = lambda _: False,
        origins: Mapping[Example, Origin | None] | None = None,
    ) -> Recorder:
        return Recorder(self.workers, context.targets, context.known, self.save, is_kept, origins)

    def runner(self, recorder: Recorder) -> Runner:
        return Runner(self.workers, recorder, self.config.since)

    def probe(self, context: Context, recorder: Recorder, culprit: Observation, case: Case, trigger: Features) -> None:
        """Looks for a second bug behind a failure that an accepted case explains."""
        is_due = case.name not in context.well_probed or zlib.crc32(culprit.example.serialized) % _PROBE_INTERVAL == 0
        if case.status == Status.ACCEPTED and is_due:
            probe(self.runner(recorder), culprit, trigger, self.scope)


class Introduction(NamedTuple):
    version: str = ""
    max_opset: int | None = None
    error: TargetError | None = None
    location: str = ""
    """Where it was imported from."""
    prefix: str = ""
    """The environment of its interpreter."""


def start_targets(names: Sequence[str], job: Job) -> dict[str, Introduction]:
    workers, found = job.workers, {}
    workers.launch(names)
    for name in names:
        try:
            if workers.target(name).adapter and (own := workers.worker(name)):
                found[name] = Introduction(own.version, own.max_opset, None, own.location, own.prefix)
            else:
                found[name] = Introduction(workers.version(name))
        except TargetError as error:
            found[name] = Introduction(error=error)
    return found


class Triaged(NamedTuple):
    causes: list[Cause]
    """They take the record's place. There are none if time ran out first."""
    met: list[Match]
    """The cases that explain other failures which were met on the way."""
    tally: Tally
    seconds: float


def triage(record: Unsaved, context: Context, seconds: float, job: Job) -> Triaged:
    """Takes a record one stage further. Whatever goes wrong in that, its failure stays on record."""
    tally, start, causes, config = Tally(), monotonic(), list[Cause](), job.config
    recorder = job.recorder(context, lambda other: any(each.stands_for(other) for each in record.failure.facets))
    # What a probe finds may look just like the record, which is about to count as known.
    behind = job.recorder(context)
    pipeline = Triage(
        job.runner(recorder),
        context.targets,
        context.known,
        lambda *arguments: job.probe(context, behind, *arguments),
        job.scope,
        config.reduce_seconds,
        job.keeps_cause,
        config.witnesses,
    )
    job.deadline = UNLIMITED.within(seconds)
    try:
        causes = pipeline.advance(record)
    except OutOfTime:
        pass
    except TargetError:
        raise
    except Exception as error:
        tally.fault(record.case.name, error)
        causes = [unreduced(job.workers, record.failure)] if record.case.is_pending else []
    finally:
        job.deadline = UNLIMITED
    return Triaged(causes, recorder.matches + behind.matches, tally, monotonic() - start)
