"""The tests that `conformance` gives, and how their results read in pytest."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from ...generators.scope import Scope
from ...generators.seeded import Recipe
from ...generators.strategies import families
from ...oracles.targets import TargetError, parse
from ..baseline.case import Case, Status
from ..baseline.standing import Standing, as_fixed, open_saved
from ..baseline.store import Store
from ..errors import BadInput
from ..reporting.cards import Card
from ..reporting.report import Report
from ..text import one_line, printable, replay_command
from .bench import Bench, probe, replay_all
from .explorer import explore
from .plan import FOLDERS, Plan, from_flags, from_project
from .pools import Pool
from .selection import focuses, scope_of
from .session import Session
from .shard import Shard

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


def _plan(config: pytest.Config, arguments: dict[str, Any]) -> Plan:
    """Flags win over `conformance`'s arguments, and those over the project's settings."""
    option = config.getoption
    flags = from_flags(targets=option("opdiff_target"), seed=option("opdiff_seed"), examples=option("opdiff_examples"))
    # A gate and a search around one case are whole runs, as a length in time is.
    project = {name: value for name, value in from_project(config.rootpath).items() if name not in ("since", "around")}
    settings = {"cases": "cases"} | project | from_flags(**arguments) | flags
    plan = Plan(**settings | {name: str(config.rootpath / settings[name]) for name in FOLDERS if name in settings})  # type: ignore[arg-type]
    for name in plan.target_names:
        parse(name)
    return plan


def _operators(plan: Plan) -> list[Any]:
    # By operator, so that each stretch of tests which xdist hands out mixes cheap families with dear ones.
    pairs = sorted({(op, family) for family, ops in focuses(plan, scope_of(plan)).items() for op in ops})
    return [pytest.param(op, family, id=f"{op.replace('::', '.')}-{family}") for op, family in pairs]


def _targets_of(plan: Plan, case: Case) -> list[str]:
    """The suite's releases of the products that fail it, or else the very targets that it names."""
    return list(filter(case.is_about, plan.target_names)) or case.failing


def _cases(plan: Plan, with_new: bool) -> list[Any]:
    tests = []
    for case in Store(Path(plan.cases)).cases():
        note = "not accepted yet: see `opdiff accept`, or run it with --opdiff-new-cases"
        marks = [pytest.mark.skip(reason=note)] if case.status == Status.NEW and not with_new else []
        targets = _targets_of(plan, case)
        for target in targets:
            name = case.name if len(targets) == 1 else f"{case.name}-{target}"
            tests.append(pytest.param(case, target, id=name, marks=marks))
    return tests


def _search(session: Session, pool: Pool, scope: Scope, family: str, op: str) -> Report:
    """The report of these examples alone."""
    report = session.report = Report({})
    session.begin([])
    wanted = session.plan.examples or 0
    draws = range(_DRAWS_PER_EXAMPLE * wanted if op in families()[family].focuses(scope) else 0)
    recipes = [Recipe(family, op, session.plan.seed, number) for number in draws]
    while recipes and (missing := wanted - report.examples):
        explored = explore(pool.bench, Shard(scope, session.targets, session.keeper.known, recipes[:missing]))
        recipes = explored.unfinished + recipes[missing:]
        session.record(explored.tally, explored.failures)
        session.drain(pool)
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


def _replay(bench: Bench, plan: Plan, case: Case, target: str, test: pytest.Item) -> None:
    try:
        error = probe(bench, [target])[target].error
    except TargetError as unknown:
        error = unknown
    if error and (error.missing or target not in plan.target_names):
        pytest.skip(one_line(str(error)))
    saved = open_saved(Path(plan.cases, case.name), case)
    [replayed] = replay_all(bench, [(saved, target)])
    judgement, status = replayed.judgement, replayed.case.status
    message = (
        one_line(f"{target}: {judgement.verdict}: {judgement.detail}")
        + f"\n{printable(replay_command(saved.folder, target))}"
    )
    if replayed.standing == Standing.UNSHOWN:
        pytest.skip(one_line(f"it does not fail here, but is not known to be fixed: {replayed.why}"))
    if status == Status.ACCEPTED:
        test.add_marker(pytest.mark.xfail(reason=one_line(case.reason), raises=StillFails))
        if replayed.standing == Standing.HOLDS:
            raise StillFails(message, pytrace=False)
    if judgement.verdict.is_finding:
        change = {Status.ACCEPTED: "worse than when it was accepted: ", Status.FIXED: "a fixed bug is back: "}
        pytest.fail(change.get(status, "") + message, pytrace=False)
    names = [name for name in _targets_of(plan, case) if name in (target, *plan.target_names)]
    if status != Status.FIXED and (fixed := as_fixed(replay_all(bench, [(saved, name) for name in names]))):
        advice = "from now on it must pass"
        if plan.save_in in ("", plan.cases):
            Store(Path(plan.cases)).edit(fixed)
        else:
            advice = "`opdiff accept --fixed` makes it a regression test"
        warnings.warn(
            OpdiffWarning(one_line(f"the {status} case {case.name} no longer fails on {target}; {advice}")),
            stacklevel=1,
        )


def conformance_class(arguments: dict[str, Any], finding_property: str) -> type:
    # Kept here and not in a fixture: xdist interleaves classes, and would set a class's fixture up again each time.
    started: dict[Pool, tuple[Session, Scope]] = {}

    def pool_for(plan: Plan, pools: dict[Any, Pool]) -> Pool:
        key = plan.timeout, plan.memory, plan.reduce_seconds
        return pools.get(key) or pools.setdefault(key, Pool(Bench(plan)))

    def search(plan: Plan, pool: Pool, family: str, op: str) -> Report:
        if pool not in started:
            session = Session(plan, Report({}))
            scope = session.start_targets(pool)
            session.review_cases(pool)
            started[pool] = session, scope
            for note in session.report.notes:
                warnings.warn(OpdiffWarning(note), stacklevel=1)
        return _search(started[pool][0], pool, started[pool][1], family, op)

    class Conformance:
        def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
            with _in_one_line():
                plan = _plan(metafunc.config, arguments)
                if "op" in metafunc.fixturenames:
                    metafunc.parametrize(("op", "family"), _operators(plan))
                if "case" in metafunc.fixturenames:
                    none = pytest.param(None, None, id="none", marks=pytest.mark.skip(reason="no case is saved"))
                    tests = _cases(plan, metafunc.config.getoption("opdiff_new_cases"))
                    metafunc.parametrize(("case", "target"), tests or [none])

        def test_generated(
            self, op: str, family: str, opdiff_pools: dict[Any, Pool], request: pytest.FixtureRequest
        ) -> None:
            with _in_one_line():
                plan = _plan(request.config, arguments)
                report = search(plan, pool_for(plan, opdiff_pools), family, op)
            _conclude(report, request.node, finding_property)

        def test_saved(
            self, case: Case, target: str, opdiff_pools: dict[Any, Pool], request: pytest.FixtureRequest
        ) -> None:
            with _in_one_line():
                plan = _plan(request.config, arguments)
                _replay(pool_for(plan, opdiff_pools).bench, plan, case, target, request.node)

    return Conformance
