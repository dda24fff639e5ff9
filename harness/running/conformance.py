"""The tests that `conformance` gives, and how their results read in pytest."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ...generators.scope import Scope
from ...generators.seeded import Recipe
from ...generators.strategies import families
from ...oracles.emulation import on_cpu
from ...oracles.targets import TargetError, parse
from ..baseline.case import Case, Status
from ..baseline.replay import State, as_fixed, open_saved
from ..baseline.store import Store
from ..errors import BadInput
from ..judging.runner import Runner
from ..reporting.cards import Card
from ..reporting.report import Report
from ..text import one_line, printable, replay_command
from ..triage.recheck import recheck
from .config import FOLDERS, Config, from_flags, from_project
from .executors import InProcessExecutor
from .fuzz.batch import Batch
from .fuzz.search import search
from .job import Job, start_targets
from .review import Review
from .selection import focuses, scope_of
from .session import Session

_DRAWS_PER_EXAMPLE = 3


class OpdiffWarning(UserWarning):
    """An accepted case passes, or a default target is missing."""


class StillFails(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """An accepted case fails as it did when it was accepted."""


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (BadInput, TargetError) as error:
        raise pytest.fail.Exception(one_line(f"opdiff: {error}"), pytrace=False) from None


def _config(pytest_config: pytest.Config, arguments: dict[str, Any]) -> Config:
    """Returns the settings. Flags win over `conformance`'s arguments, and those over the project's."""
    option = pytest_config.getoption
    flags = from_flags(targets=option("opdiff_target"), seed=option("opdiff_seed"), examples=option("opdiff_examples"))
    # A gate and a search around one case are whole runs, as a length in time is.
    project = {k: v for k, v in from_project(pytest_config.rootpath).items() if k not in ("since", "around")}
    settings: dict[str, Any] = {"cases": "cases"} | project | from_flags(**arguments) | flags
    settings |= {name: str(pytest_config.rootpath / settings[name]) for name in FOLDERS if name in settings}
    config = Config(**settings)
    for name in config.target_names:
        parse(name)
    return config


def _operators(config: Config) -> list[Any]:
    # By operator, so that each stretch of tests which xdist hands out mixes quick families with slow ones.
    pairs = sorted({(op, family) for family, ops in focuses(config, scope_of(config)).items() for op in ops})
    return [pytest.param(op, family, id=f"{op.replace('::', '.')}-{family}") for op, family in pairs]


def _targets_of(config: Config, case: Case) -> list[str]:
    """Returns the suite's releases of the products that fail a case, or else the targets that it names."""
    return list(filter(case.is_about, config.target_names)) or case.failing


def _cases(config: Config, with_new: bool) -> list[Any]:
    tests = []
    for case in Store(Path(config.cases)).cases():
        note = "not accepted yet: see `opdiff accept`, or run it with --opdiff-new-cases"
        marks = [pytest.mark.skip(reason=note)] if case.status == Status.NEW and not with_new else []
        targets = _targets_of(config, case)
        for target in targets:
            name = case.name if len(targets) == 1 else f"{case.name}-{target}"
            tests.append(pytest.param(case, target, id=name, marks=marks))
    return tests


def _search(session: Session, review: Review, scope: Scope, family: str, op: str) -> Report:
    """Returns a report of these examples alone."""
    report = session.report = Report({})
    session.begin([])
    wanted = session.config.examples or 0
    draws = range(_DRAWS_PER_EXAMPLE * wanted if op in families()[family].focuses(scope) else 0)
    recipes = [Recipe(family, op, session.config.seed, number) for number in draws]
    while recipes and (missing := wanted - report.examples):
        [searched] = session.results([partial(search, Batch(scope, session.context, recipes[:missing]))])
        recipes = searched.unfinished + recipes[missing:]
        session.count(searched.tally, searched.failures)
        review.drain()
    return report


def _conclude(report: Report, test: pytest.Item, finding_property: str) -> None:
    cards = list(map(Card, report.unexplained))
    test.user_properties += [(finding_property, (card.entry.case, card.command)) for card in cards]
    texts = [card.text for card in cards] + [f"opdiff itself failed on {fault}" for fault in report.faults]
    if texts:
        pytest.fail(printable("\n\n".join(texts)), pytrace=False)
    if not report.examples:
        pytest.skip("this family has no such model that the targets take")
    if not any(results.judged for results in report.targets.values()):
        pytest.skip("every example was unsupported or inconclusive")


def _replay(job: Job, config: Config, case: Case, target: str, test: pytest.Item) -> None:
    try:
        error = start_targets([target], job)[target].error
    except TargetError as unknown:
        error = unknown
    if error and (error.missing or target not in config.target_names):
        pytest.skip(one_line(str(error)))
    saved = open_saved(Path(config.cases, case.path), case)
    replayed = recheck(runner := Runner(job.workers), target, saved)
    if replayed.state == State.UNSETTLED and (emulated := on_cpu(target, case.cpu, replayed.version)) != target:
        replayed = recheck(runner, emulated, saved)
    judgement, status = replayed.seen.judgement, replayed.case.status
    message = (
        one_line(f"{target}: {replayed.why or f'{judgement.verdict}: {judgement.detail}'}")
        + f"\n{printable(replay_command(saved.folder, target))}"
    )
    if replayed.state == State.UNSETTLED:
        pytest.skip(one_line(f"it does not fail here as it did, but is not known to be fixed: {replayed.why}"))
    if status == Status.ACCEPTED:
        test.add_marker(pytest.mark.xfail(reason=one_line(case.reason), raises=StillFails))
        if replayed.state == State.HOLDS:
            raise StillFails(message, pytrace=False)
    if judgement.verdict.is_finding:
        change = {Status.ACCEPTED: "worse than when it was accepted: ", Status.FIXED: "a fixed bug is back: "}
        pytest.fail(change.get(status, "") + message, pytrace=False)
    names = [name for name in _targets_of(config, case) if name in (target, *config.target_names)]
    if status != Status.FIXED and (fixed := as_fixed([recheck(runner, name, saved) for name in names])):
        advice = "from now on it must pass"
        if config.save_in in ("", config.cases):
            Store(Path(config.cases)).edit(fixed)
        else:
            advice = "`opdiff accept --fixed` makes it a regression test"
        warnings.warn(
            OpdiffWarning(one_line(f"the {status} case {case.name} no longer fails on {target}; {advice}")),
            stacklevel=1,
        )


def conformance_class(arguments: dict[str, Any], finding_property: str) -> type:
    # Kept here and not in a fixture: xdist interleaves classes, and would set a class's fixture up again each time.
    started: list[tuple[Session, Review, Scope]] = []

    def job_for(config: Config, jobs: dict[Any, Job]) -> Job:
        """Returns a job. Suites share their targets' processes wherever the limits are the same."""
        job = jobs.setdefault((config.timeout, config.memory), Job(config))
        job.config, job.scope = config, scope_of(config)
        return job

    def generated(config: Config, job: Job, family: str, op: str) -> Report:
        if not started:
            session = Session(config, Report({}))
            scope = session.start(InProcessExecutor(job))
            started.append((session, Review(session), scope))
            for note in session.report.notes:
                warnings.warn(OpdiffWarning(note), stacklevel=1)
        return _search(*started[0], family, op)

    class Conformance:
        def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
            with _in_one_line():
                config = _config(metafunc.config, arguments)
                if "op" in metafunc.fixturenames:
                    metafunc.parametrize(("op", "family"), _operators(config))
                if "case" in metafunc.fixturenames:
                    none = pytest.param(None, None, id="none", marks=pytest.mark.skip(reason="no case is saved"))
                    tests = _cases(config, metafunc.config.getoption("opdiff_new_cases"))
                    metafunc.parametrize(("case", "target"), tests or [none])

        def test_generated(
            self, op: str, family: str, opdiff_jobs: dict[Any, Job], request: pytest.FixtureRequest
        ) -> None:
            with _in_one_line():
                config = _config(request.config, arguments)
                report = generated(config, job_for(config, opdiff_jobs), family, op)
            _conclude(report, request.node, finding_property)

        def test_saved(
            self, case: Case, target: str, opdiff_jobs: dict[Any, Job], request: pytest.FixtureRequest
        ) -> None:
            with _in_one_line():
                config = _config(request.config, arguments)
                _replay(job_for(config, opdiff_jobs), config, case, target, request.node)

    return Conformance
