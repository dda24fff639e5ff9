"""Conformance tests for the user's own repository. docs/pytest.md describes them.

pytest loads this module in every project that has opdiff installed, so whatever is heavy is imported only once a
test module calls `conformance`.
"""

import sys
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pytest

FINDING = "opdiff finding"
"""The name of the test property that holds a new case's folder and replay command."""


def conformance(
    *targets: str,
    ops: Sequence[str] = (),
    exclude_ops: Sequence[str] = (),
    only_ops: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    opset: str | int | None = None,
    families: Sequence[str] = (),
    examples: int = 20,
    seed: int | None = None,
    cases: str | PathLike[str] | None = None,
    save_in: str | PathLike[str] | None = None,
) -> type:
    """Returns a test class with a test for each operator and family, and one for each saved case.

    Bind it to a name that pytest collects: `TestOnnx = conformance("my_runtime:run")`. What is left out comes from
    `[tool.opdiff]`. `examples` is per test. New findings are saved in `save_in`, by default among the `cases`.
    """
    if sys.platform != "linux":
        pytest.fail(f"opdiff: it runs only on Linux, and this is {sys.platform}; use a container or WSL", pytrace=False)
    from .running.conformance import conformance_class

    lists = {
        "targets": targets,
        "ops": ops,
        "exclude_ops": exclude_ops,
        "only_ops": only_ops,
        "dtypes": dtypes,
        "families": families,
    }
    chosen = {name: [value] if isinstance(value, str) else list(value) for name, value in lists.items()}
    folders = {name: Path(folder) for name, folder in (("cases", cases), ("save_in", save_in)) if folder is not None}
    return conformance_class({**chosen, **folders, "opset": opset, "examples": examples, "seed": seed}, FINDING)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opdiff", "ONNX conformance tests")
    group.addoption("--opdiff-target", action="append", metavar="T", help="Test this target instead; repeatable.")
    group.addoption("--opdiff-seed", type=int, metavar="N", help="Draw other models.")
    group.addoption("--opdiff-examples", type=int, metavar="N", help="Models per test.")
    group.addoption("--opdiff-new-cases", action="store_true", help="Also replay the cases that are not accepted.")


@pytest.fixture(scope="session")
def opdiff_jobs() -> Iterator[dict[Any, Any]]:
    """The processes that run opdiff's targets, shared by all conformance tests of this pytest process."""
    jobs: dict[Any, Any] = {}
    yield jobs
    for job in jobs.values():
        job.workers.close()


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """Lists the cases that stand at the end. One cause may fail many tests, and a case may have been replaced."""
    failed = terminalreporter.stats.get("failed", [])
    found = (value for report in failed for name, value in getattr(report, "user_properties", ()) if name == FINDING)
    commands = sorted({command for folder, command in found if Path(folder).exists()})
    if commands:
        terminalreporter.section("opdiff: new findings, each once", red=True)
        terminalreporter.line("\n".join(commands))
