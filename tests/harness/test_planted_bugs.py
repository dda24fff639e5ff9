"""Bugs planted in onnxruntime are found, reduced, saved once, and replay with and without opdiff."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import planted_bugs
import pytest
from in_process import opdiff
from toy_project import OPDIFF

from opdiff.generators.nodes import GENERATORS
from opdiff.harness.baseline.replay import open_saved
from opdiff.harness.reporting.bugs import group

TARGET = "planted_bugs:run"
WITHOUT_OPDIFF = (
    "import runpy, sys; sys.modules['opdiff'] = None; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.fixture
def fuzz(project, monkeypatch):
    """Runs with the named bugs on, and returns the cases of the new findings."""
    shutil.copy(planted_bugs.__file__, project.folder)
    monkeypatch.chdir(project.folder)

    def run(bugs, *arguments):
        monkeypatch.setenv("PLANTED", bugs)
        fixed = ["--target", TARGET, "--seed", 1, "--jobs", 1, "--reduce-time", "10m", "--out", "out"]
        result = project.run(*OPDIFF, "fuzz", *fixed, "--no-witnesses", *arguments)
        assert result.returncode in (0, 1), result.stdout + result.stderr
        new = [Path(each["case"]) for each in project.report()["findings"] if each["status"] == "new"]
        assert result.returncode == bool(new)
        return [open_saved(folder) for folder in new]

    return run


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.nightly)


def elements(saved):
    return [np.size(feed) for feeds in saved.example.steps for feed in feeds.values()]


def verdicts(*arguments):
    return [row["verdict"] for row in json.loads(opdiff("replay", *arguments, "--json").stdout)]


@pytest.mark.parametrize(
    ("bug", "arguments", "op", "verdict", "most_cases", "most_elements"),
    [
        ("floor_division", "--family intdiv --examples 60", "Div", "value", 1, 2),
        ("interleaved_ignored", "--family rotary --examples 40", "RotaryEmbedding", "value", 3, 9),
        slow("cache_loses_newest_row", "--family gqa --examples 12", "GroupQueryAttention", "value", 2, 26),
        ("roll_wraps_once", "--family roll --examples 40", "Roll", "value", 2, 2),
        ("aborts_on_empty", "--family empty --op Add --op Concat --examples 12", "Identity", "crash", 1, 0),
        slow(
            "hangs_on_neg", "--family graph --op Neg --max-nodes 3 --examples 3 --timeout 0.4", "Neg", "timeout", 1, 1
        ),
    ],
)
def test_a_planted_bug_becomes_a_minimal_case(fuzz, project, bug, arguments, op, verdict, most_cases, most_elements):
    # The real onnxruntime's own bugs are found too.
    found = fuzz(bug, *arguments.split())
    own = verdicts(*(each.folder for each in found), "--target", "onnxruntime")
    found = [each for each, verdict in zip(found, own) if verdict == "pass"]
    # Roll reaches the target as its function's nodes, where the same fault also shows as a wrong shape.
    found = [each for each in found if (each.case.ops, each.case.verdict) != (["Mod", "Slice"], "shape")]
    assert 1 <= len(found) <= most_cases
    assert len(group(each.case for each in found)) == 1 or bug == "cache_loses_newest_row"
    for saved in found:
        assert (saved.case.ops, saved.case.verdict) == ([op], verdict)
        assert len(saved.example.model.graph.nodes) == 1
        assert not saved.example.model.graph.initializers
        assert sum(elements(saved)) <= most_elements
    folder = found[0].folder
    assert verdicts(folder, "--target", TARGET, "--timeout", 1) == [verdict]
    assert project.run(sys.executable, "-c", WITHOUT_OPDIFF, folder / "repro.py").returncode != 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTED", "")
        assert project.run(sys.executable, "-c", WITHOUT_OPDIFF, folder / "repro.py").stdout == "passed\n"
    assert not [each for each in project.processes() if "worker.py" in " ".join(each.cmdline())]


def test_a_bug_that_needs_two_nodes_keeps_them(fuzz):
    [saved] = fuzz("needs_two_nodes", "--family", "graph", "--op", "Neg", "--examples", 60, *only("Neg", "Abs", "Add"))
    assert [node.op for node in saved.example.model.graph.nodes] == ["Neg", "Abs"]
    assert elements(saved) == [1]


def only(*ops):
    return [word for op in GENERATORS.ops() if op not in ops for word in ("--exclude-op", op)]


def accept(cases):
    assert opdiff("accept", *(saved.folder for saved in cases), "--reason", "planted").returncode == 0


@pytest.mark.nightly
def test_accepting_the_real_findings_hides_no_planted_one(fuzz):
    arguments = ["--op", "MatMul", "--op", "Slice", "--family", "node", "--family", "empty", "--examples", 200]
    accept(fuzz("", *arguments))
    assert fuzz("", *arguments) == []
    [saved] = fuzz("matmul_adds_one", *arguments)
    assert (saved.case.ops, saved.case.verdict) == (["MatMul"], "value")


@pytest.mark.nightly
def test_an_accepted_bug_hides_no_other_in_its_operator(fuzz, project):
    arguments = ["--op", "Div", "--family", "node", "--examples", 150]
    [first] = fuzz("floor_division", *arguments)
    assert fuzz("floor_division", *arguments)[0].folder == first.folder, "it fails runs until it is accepted"
    accept([first])
    assert fuzz("floor_division", *arguments) == []
    assert [each["status"] for each in project.report()["findings"]] == ["known"]
    [other] = fuzz("floor_division float16_div_adds_one", *arguments)
    assert (other.case.ops, other.case.verdict) == (["Div"], "value")


def test_an_accepted_case_that_passes_is_reported_and_hides_nothing(fuzz, project):
    arguments = ["--op", "Div", "--family", "node", "--examples", 80]
    [first] = fuzz("floor_division", *arguments)
    accept([first])
    assert len(fuzz("div_of_rank_3_adds_one", *arguments)) == 1
    assert [Path(each["case"]) for each in project.report()["fixed"]] == [first.folder]


def test_an_error_of_one_in_ten_thousand_is_found_inside_graphs(fuzz):
    found = fuzz("erf_slightly_off", "--family", "graph", "--op", "Erf", "--examples", 25, *only("Erf", "Add", "Mul"))
    assert [(saved.case.ops, saved.case.signature.slight) for saved in found] == [(["Erf"], True)]
