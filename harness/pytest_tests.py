"""The tests that `conformance` gives, and how their results read in pytest."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pytest

from ..oracles.targets import TargetError, parse, product_of
from .case import NEW, Case
from .errors import BadInput
from .plan import Plan
from .pytest_plugin import FINDING
from .report import Report
from .schedule import focuses
from .settings import from_flags, from_project
from .store import Store
from .suite import Suite, Workers, scope_of
from .text import one_line, printable, replay_command
from .writers.cards import Card


class OpdiffWarning(UserWarning):
    """An accepted case passes, a failure did not recur, or a default target is missing."""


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
    settings = from_project(config.rootpath) | from_flags(**arguments) | flags
    settings.pop("out", None)
    settings["cases"] = str(config.rootpath / settings.get("cases", Plan.cases))
    plan = Plan(**settings)
    for name in plan.target_names:
        parse(name)
    return plan


def _operators(plan: Plan) -> list[Any]:
    # By operator, so that each stretch of tests which xdist hands out mixes cheap families with dear ones.
    pairs = sorted({(op, family) for family, ops in focuses(plan, scope_of(plan)).items() for op in ops})
    return [pytest.param(op, family, id=f"{op.replace('::', '.')}-{family}") for op, family in pairs]


def _cases(plan: Plan, with_new: bool) -> list[Any]:
    """Each case on the suite's releases of the products that fail it, or else on the very targets that it names."""
    tests = []
    for case in Store(Path(plan.cases)).cases():
        note = "not accepted yet: see `opdiff accept`, or run it with --opdiff-new-cases"
        marks = [pytest.mark.skip(reason=note)] if case.status == NEW and not with_new else []
        releases = [name for name in plan.target_names if product_of(name) in map(product_of, case.failing)]
        targets = releases or case.failing
        for target in targets:
            name = case.name if len(targets) == 1 else f"{case.name}-{target}"
            tests.append(pytest.param(case, target, id=name, marks=marks))
    return tests


def _conclude(report: Report, test: pytest.Item) -> None:
    for card in map(Card, report.flaky):
        warnings.warn(OpdiffWarning(f"{card.title} did not recur: {card.command}"), stacklevel=1)
    cards = list(map(Card, report.new))
    test.user_properties += [(FINDING, (card.entry.case, card.command)) for card in cards]
    texts = [card.text for card in cards] + [f"opdiff itself failed on {fault}" for fault in report.faults]
    if texts:
        pytest.fail(printable("\n\n".join(texts)), pytrace=False)
    if not report.examples:
        pytest.skip("this family has no such model that the targets take")
    if not any(results.judged for results in report.targets.values()):
        pytest.skip("every example was unsupported or inconclusive")


def _replay(workers: Workers, plan: Plan, case: Case, target: str, test: pytest.Item) -> None:
    try:
        error = workers.probe(plan, [target])[target].error
    except TargetError as unknown:
        error = unknown
    if error and (error.missing or target not in plan.target_names):
        pytest.skip(one_line(str(error)))
    judgement, command = workers.replay(plan, case, target), replay_command(Path(plan.cases, case.name), target)
    message = one_line(f"{target}: {judgement.verdict}: {judgement.detail}") + f"\n{printable(command)}"
    if case.status != NEW:
        strictness: dict[str, Any] = {"strict": False} if case.flaky else {}
        test.add_marker(pytest.mark.xfail(reason=one_line(case.reason), raises=StillFails, **strictness))
        if judgement.verdict == case.verdict:
            raise StillFails(message, pytrace=False)
        if not judgement.verdict.is_finding and not case.flaky:
            advice = f"the accepted case {case.name} no longer fails on {target}; delete it once the fix is released"
            warnings.warn(OpdiffWarning(one_line(advice)), stacklevel=1)
    if judgement.verdict.is_finding:
        pytest.fail(message, pytrace=False)


def conformance_class(arguments: dict[str, Any], save_in: str | PathLike[str] | None) -> type:
    # Kept here and not in a fixture: xdist interleaves classes, and would set a class's fixture up again each time.
    suites: dict[Workers, Suite] = {}

    def suite(config: pytest.Config, workers: Workers) -> Suite:
        if workers not in suites:
            plan, root = _plan(config, arguments), config.rootpath
            suites[workers] = Suite(workers, plan, root / (save_in or plan.cases), root / "reports" / "pytest")
            for note in suites[workers].notes:
                warnings.warn(OpdiffWarning(note), stacklevel=1)
        return suites[workers]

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

        def test_generated(self, op: str, family: str, opdiff_workers: Workers, request: pytest.FixtureRequest) -> None:
            with _in_one_line():
                report = suite(request.config, opdiff_workers).explore(family, op)
            _conclude(report, request.node)

        def test_saved(self, case: Case, target: str, opdiff_workers: Workers, request: pytest.FixtureRequest) -> None:
            with _in_one_line():
                _replay(opdiff_workers, _plan(request.config, arguments), case, target, request.node)

    return Conformance
