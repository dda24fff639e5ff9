"""A saved case, run again: it holds, got worse, is fixed, or merely does not show here."""

import json
import shutil
import sys

import pytest
from in_process import opdiff, refusal
from toy_project import BUGGY

RUNTIME = """
import os, pathlib, toy_runtime
__version__, how = pathlib.Path("release").read_text().split()
def refuse(x):
    raise NotImplementedError
NEG = {"right": lambda x: -x, "wrong": lambda x: x, "nan": lambda x: x * float("nan") if x.dtype.kind == "f" else -x}
NEG |= {"lacking": refuse, "dead": lambda x: os.abort()}
def run(model, feeds):
    return toy_runtime._run(model, feeds, toy_runtime.KERNELS | {"Neg": NEG[how]})
"""


@pytest.fixture
def case(project, toy_run, monkeypatch):
    """Accepted: release 2.0 ignores Neg."""
    monkeypatch.chdir(project.folder)
    (project.folder / "releases.py").write_text(RUNTIME)
    [source] = [folder for folder in toy_run.case_folders() if "-neg-" in folder.name]
    path = shutil.copytree(source, project.folder / "cases" / "neg") / "case.json"
    path.write_text(path.read_text().replace(BUGGY, "releases:run"))
    (project.folder / "release").write_text("2.0 wrong")
    assert opdiff("accept", path.parent, "--reason", "reported").returncode == 0
    return path


@pytest.fixture
def run(project):
    def call(release, op="Ceil", python=""):
        """It draws no Neg by default, so that only the replay speaks."""
        (project.folder / "release").write_text(release)
        flags = ["--op", f"{op},Neg", "--exclude-op", "Neg" if op != "Neg" else "Abs", "--family", "node", "--seed", 1]
        flags += ["--no-witnesses"]
        result = opdiff(
            "fuzz", "--target", f"releases:run{python}", *flags, "--examples", 4, "--jobs", 1, "--out", "out"
        )
        return result.returncode, project.whole_report()

    return call


def remark(case):
    return json.loads(opdiff("replay", case.parent, "--json").stdout)[0]["remark"]


def test_a_fixed_case_becomes_a_regression_test(case, run):
    status, report = run("2.1 right")
    assert (status, len(report["fixed"])) == (0, 1)
    assert json.loads(case.read_text()).items() >= {"status": "fixed", "fixed_in": "2.1"}.items()
    assert run("2.0 wrong", "Neg", f"@{sys.executable}")[0] == 0, "a named older release is still known to fail"
    assert run("0.1.dev1 wrong")[0] == 1, "a version alone may come from a checkout without tags"
    status, report = run("2.2 wrong")
    assert (status, [each["regressed"] for each in report["findings"]]) == (1, [True])
    assert "is back" in remark(case)


@pytest.mark.parametrize(
    ("release", "edit", "why"),
    [
        ("2.1 lacking", {}, "unsupported"),
        ("2.1 right", {"cpu": "other"}, "CPU"),
        ("1.0 right", {}, "later release"),
        ("2.1 right", {"flaky": True}, "every time"),
    ],
)
def test_a_case_that_merely_does_not_show_is_not_fixed(case, run, release, edit, why):
    case.write_text(saved := json.dumps(json.loads(case.read_text()) | edit))
    status, report = run(release)
    assert (status, report["fixed"], case.read_text()) == (0, [], saved)
    assert why in report["passing"][0]["detail"] and why in remark(case)


@pytest.mark.parametrize(("release", "verdict"), [("2.1 nan", "value"), ("2.1 dead", "crash")])
def test_a_case_that_got_worse_fails_the_run(case, run, release, verdict):
    status, report = run(release)
    assert (status, [(each["status"], each["verdict"]) for each in report["findings"]]) == (1, [("new", verdict)])
    assert "worse" in remark(case)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("agreeing", None),
        ("ops", None),
        ("status", "done"),
        ("signature.choices", 1),
        ("signature.ops", "Neg"),
        ("signature.triggers", ["Neg: x"]),
        ("signature.verdict", "bad"),
        ("answers", {"torch": {}}),
    ],
)
def test_an_edited_case_is_refused_with_its_field(case, project, field, value):
    data = json.loads(case.read_text())
    (data["signature"] if "." in field else data)[field.rpartition(".")[2]] = value
    case.write_text(json.dumps(data))
    line = refusal("fuzz", "--target", "toy_runtime:right", "--op", "Neg", "--examples", 1, "--jobs", 1)
    assert "case.json" in line and f"the field {field}" in line
