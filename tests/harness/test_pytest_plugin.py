"""The plugin, as pytest runs it in a user's repository."""

import shutil
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from toy_project import BUGGY, RIGHT, Project

from opdiff.harness.baseline.case import CASE_FILE
from opdiff.harness.cli import app

PYTEST = [sys.executable, "-m", "pytest", "-p", "opdiff.harness.pytest_plugin", "--junitxml", "results.xml"]
SETTINGS = '[tool.opdiff]\nfamilies = ["node"]\ntimeout = "10m"\nreduce-time = "10m"\nwitnesses = false\n'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    return Project(tmp_path)


def run_tests(project, arguments, *flags):
    """pytest's output, and by test its outcome and message."""
    source = f"from opdiff.harness.pytest_plugin import conformance\nTestOnnx = conformance({arguments})\n"
    (project.folder / "test_onnx.py").write_text(source)
    done = project.run(*PYTEST, *flags)
    results = {}
    for test in ElementTree.parse(project.folder / "results.xml").iter("testcase"):
        ends = [end for end in test if end.tag != "properties"]
        outcome = "xfail" if ends and ends[0].get("type") == "pytest.xfail" else ends[0].tag if ends else "passed"
        message = "" if not ends else ends[0].text if outcome == "failure" else ends[0].get("message")
        results[test.get("name").partition("[")[2][:-1]] = outcome, message
    return done.stdout, results


def outcomes(results):
    return {name: outcome for name, (outcome, _) in results.items()}


def copy_case(toy_run, op, project, name, *, accept=True, target=BUGGY):
    [source] = [folder for folder in toy_run.case_folders() if f"-{op}-" in folder.name]
    folder = shutil.copytree(source, project.folder / "cases" / name)
    text = (folder / CASE_FILE).read_text().replace("@./old-python", "")
    (folder / CASE_FILE).write_text(text.replace(BUGGY, target))
    if accept:
        app(["accept", str(folder), "--reason", f"why {name}"], standalone_mode=False)


def test_it_costs_other_suites_nothing(project):
    heavy = {"numpy", "onnx", "hypothesis", "jinja2", "rich", "typer", "opdiff.engine", "pydantic"}
    source = f"import sys, opdiff.harness.pytest_plugin; print(sorted({heavy} & set(sys.modules)))"
    assert project.run(sys.executable, "-c", source).stdout == "[]\n"


def test_findings_fail_their_tests_and_are_saved_apart(project, toy_run, monkeypatch):
    monkeypatch.setenv("TOY_VERSION", "1.0")
    copy_case(toy_run, "abs", project, "refusal")
    arguments = f'"{BUGGY}", ops=["Abs", "Floor", "Neg", "Relu"], families=["node", "empty"], save_in="found"'
    output, results = run_tests(project, arguments, "-k", "node or Floor or saved", "--opdiff-examples", 6)
    assert outcomes(results) == {
        "Abs-node": "passed",
        "Floor-empty": "failure",
        "Floor-node": "failure",
        "Neg-node": "passed",
        "Relu-node": "skipped",
        "refusal": "xfail",
    }
    assert results["refusal"][1] == "why refusal"
    assert project.causes() == [("Abs", "error")] and set(project.causes("found")) == {("Floor", "crash")}
    [folder] = project.case_folders("found")
    command = f"opdiff replay found/{folder.name} --target {BUGGY}"
    assert all(text in results["Floor-node"][1] for text in ("SIGABRT", "= Floor (", command))
    assert output.partition("new findings, each once")[2].splitlines()[1] == command


@pytest.mark.floors
def test_saved_cases(project, toy_run):
    copy_case(toy_run, "neg", project, "accepted")
    copy_case(toy_run, "floor", project, "stale")
    copy_case(toy_run, "abs", project, "new", accept=False)
    copy_case(toy_run, "abs", project, "absent", target="not_installed:run")
    output, results = run_tests(project, f'"{BUGGY}", ops=["Neg"]', "-k", "saved", "-rX")
    assert outcomes(results) == {"accepted": "xfail", "stale": "passed", "new": "skipped", "absent": "skipped"}
    assert "--opdiff-new-cases" in results["new"][1] and "not_installed" in results["absent"][1]
    assert "XPASS" in output and "the accepted case stale no longer fails" in output
    _, results = run_tests(project, f'"{BUGGY}"', "-k", "saved", "--opdiff-new-cases", "-o", "xfail_strict=true")
    assert outcomes(results) == {"accepted": "xfail", "stale": "passed", "new": "failure", "absent": "skipped"}
    assert f"opdiff replay cases/new --target {BUGGY}" in results["new"][1]


def test_a_saved_case_fails_if_it_got_worse_or_came_back_and_not_for_another_cpu(project, toy_run):
    def edited(op, name, old, new):
        copy_case(toy_run, op, project, name)
        path = project.folder / "cases" / name / CASE_FILE
        path.write_text(path.read_text().replace(old, new))

    edited("neg", "worse", '"slight": false', '"slight": true')
    edited("neg", "back", '"status": "accepted"', '"status": "fixed"')
    edited("floor", "elsewhere", '"cpu": "', '"cpu": "other ')
    _, results = run_tests(project, f'"{BUGGY}", ops=["Neg"]', "-k", "saved", "-o", "xfail_strict=true")
    assert outcomes(results) == {"worse": "failure", "back": "failure", "elsewhere": "skipped"}
    assert "worse than" in results["worse"][1] and "is back" in results["back"][1] and "CPU" in results["elsewhere"][1]


RECORDER = """
import hashlib, os, toy_runtime
def run(model, feeds):
    with open("calls", "a") as calls:
        print(os.getpid(), hashlib.sha256(model.SerializeToString() + repr(feeds).encode()).hexdigest(), file=calls)
    return toy_runtime.right(model, feeds)
"""


def test_a_seed_decides_the_models_and_each_process_has_one_worker(project):
    (project.folder / "recorder.py").write_text(RECORDER)
    (project.folder / "pyproject.toml").write_text(f'{SETTINGS}targets = ["recorder:run"]\nseed = 4\n')

    def calls(*flags):
        _, results = run_tests(project, 'ops=["Neg", "Abs", "Floor", "Ceil"], examples=5', "-k", "generated", *flags)
        assert list(outcomes(results).values()) == ["passed"] * 4
        workers, models = zip(*map(str.split, (project.folder / "calls").read_text().splitlines()))
        (project.folder / "calls").unlink()
        assert not project.processes()
        return len(set(workers)), sorted(models)

    workers, models = calls()
    assert workers == 1 and len(models) >= 4 * 5
    assert calls("-n", 2, "--opdiff-seed", 4) == (2, models)
    assert calls("--opdiff-seed", 5)[1] != models


def test_a_misspelt_name_is_one_line(project):
    output, _ = run_tests(project, f'"{RIGHT}", ops=["Nge"]')
    assert "opdiff: unknown operator Nge" in output and "Traceback" not in output and "schedule.py" not in output


@pytest.mark.floors
def test_the_entry_point_loads_it_once(project):
    declared = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["entry-points"]
    [(name, module)] = declared["pytest11"].items()
    installed = project.folder / "installed-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: installed\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")
    for command in (PYTEST[:3], PYTEST):
        assert project.run(*command, "--opdiff-seed", 1).returncode == pytest.ExitCode.NO_TESTS_COLLECTED
