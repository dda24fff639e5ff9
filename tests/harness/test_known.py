"""What an accepted case or an earlier release excuses, and what it must not."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from in_process import example, opdiff

from opdiff.harness.baseline import layout
from opdiff.harness.baseline.store import Store
from opdiff.harness.files import write_folder
from opdiff.harness.judging.symptom import symptom
from opdiff.harness.judging.verdicts import Judgement, Verdict

RUNTIME = """
import pathlib, random, numpy as np, young_runtime

def spoilt(y, where, value):
    return np.where(np.reshape(where, y.shape), y.dtype.type(value), y)

def first(x):
    assert not (x < 0).any()
    return -x

def second(x):
    assert not (x < 0).any()
    return -x

def refuse(x):
    raise NotImplementedError

def busy(x):
    return young_runtime.refuse(x) if random.random() < 1 / 3 else -x

NEG = {
    "right": lambda x: -x,
    "wrong": lambda x: 100 - x,
    "wrong-in-float64": lambda x: 100 - x if x.dtype == "f8" else -x,
    "from-7": lambda x: 100 - x if x.size >= 7 else -x,
    "from-4": lambda x: 100 - x if x.size >= 4 else -x,
    "by-luck": lambda x: 100 - x if x.size > 1 and int(x.tobytes().hex(), 16) % 7 < 3 else -x,
    "by-luck-from-16": lambda x: 100 - x if x.size >= 16 else NEG["by-luck"](x),
    "by-luck-or-rank-4": lambda x: 100 - x if x.ndim >= 4 else NEG["by-luck"](x),
    "on-ones": lambda x: 100 - x if (x == 1).all() else -x,
    "from-2": lambda x: 100 - x if x.size > 1 else -x,
    "zeros": lambda x: np.zeros_like(x),
    "tail": lambda x: spoilt(-x, np.arange(x.size) == x.size - 1, 777),
    "first": first,
    "second": lambda x: second(x) if x.ndim == 2 else first(x),
    "lacking": refuse,
    "lacking-small": lambda x: 100 - x if x.size >= 7 else refuse(x),
    "dead": young_runtime.segfault,
    "busy": busy,
    "rare": lambda x: [][0] if x.ndim == 3 else -x,
    "narrow": lambda x: -x.astype("f4").astype(x.dtype) if x.dtype == "f8" else -x,
}

def release(name):
    def run(model, feeds):
        return young_runtime.runtime(Neg=NEG[pathlib.Path(name).read_text()])(model, feeds)
    return run

run, old = release("new"), release("old")
"""
FLAGS = ["--only-op", "Neg", "--family", "node", "--jobs", 1, "--no-witnesses", "--out", "out"]
MINE = ["--target", "mine:run", "--out", "out"]


@pytest.fixture
def fuzz(young):
    (young.folder / "mine.py").write_text(RUNTIME)

    def call(release, *flags, dtypes="float32", examples=30, seed=1):
        Path("new").write_text(release)
        chosen = ["--dtype", dtypes, "--examples", examples, "--seed", seed]
        return opdiff("fuzz", "--target", "mine:run", *FLAGS, *chosen, *flags)

    return call


def accept(*flags):
    done = opdiff("accept", *(flags or [*Path("cases").iterdir(), "--reason", "reported"]))
    assert done.returncode == 0, done
    return done.stdout


def bugs(*flags):
    return json.loads(opdiff("list", "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("accepted", "later"),
    [
        pytest.param("from-7", "from-4", id="an exact threshold"),
        pytest.param("by-luck", "from-2", id="a control"),
        pytest.param("by-luck", "by-luck-from-16", id="a control for each length"),
        pytest.param("by-luck", "by-luck-or-rank-4", id="a control for each rank"),
        pytest.param("first", "second", id="another site"),
        pytest.param("zeros", "wrong", id="numbers for zeros"),
        pytest.param("wrong", "zeros", id="zeros for numbers"),
        pytest.param("wrong", "tail", id="a tail"),
        pytest.param("from-7", "lacking-small", id="a control that is refused"),
    ],
)
def test_an_accepted_case_excuses_its_own_bug_and_no_other(fuzz, accepted, later):
    assert fuzz(accepted).returncode == 1
    assert "it excuses" in accept()
    assert fuzz(accepted).returncode == 0
    assert fuzz(later, seed=2).returncode == 1


def test_a_backtrace_or_a_dims_name_makes_no_other_error():
    negation = example("(float[batch, 32] x) => (float[batch, 32] y) { y = Neg(x) }", x=[[1] * 32])
    texts = ("no Sym for Val", "no Val for Sym batch int32", "no Sym for Val\n\nStack backtrace:\n 0: tract_core::eval")
    texts += ("no Sym for Val\n    0 | Source x_source\n      | EinSum Xt",)
    first, *others = (symptom(Judgement(Verdict.ERROR, text), negation) for text in (*texts, "no kernel"))
    assert list(map(first.covers, others)) == [True, True, True, False]


def test_accepting_says_how_much_it_excuses(fuzz):
    fuzz("wrong")
    share, failing, drawn = map(int, re.findall(r"(\d+)% of generated Neg nodes; (\d+) of (\d+) examples", accept())[0])
    assert 20 < share < 60 and failing > 0.85 * drawn > 30, (
        "float32 is the commonest dtype, and only infinities come out right"
    )


def test_a_trigger_is_narrowed_though_no_generated_node_fails(fuzz):
    write_folder(Path("ones"), layout.files(example("(float[2] x) => (float[2] y) { y = Neg(x) }", x=[1, 1])))
    Path("new").write_text("on-ones")
    assert opdiff("check", "ones/model.onnx", "--input", "x=ones/test_data_set_0/input_0.pb", *MINE).returncode == 1
    assert int(re.findall(r"(\d+)% of generated Neg nodes", accept())[0]) < 20


def test_a_narrower_type_is_named_as_a_hint(fuzz):
    fuzz("narrow", dtypes="float32,float64")
    assert {bug["why"]["Behaves as if"] for bug in bugs()} == {"float64 were float32"}


def test_a_case_is_fixed_only_in_all_its_forms(fuzz):
    fuzz("wrong", dtypes="float32,float64")
    accept()
    Path("new").write_text("wrong-in-float64")
    assert "deleted 0 fixed" in opdiff("prune").stdout and "still fails" in opdiff("refresh").stdout
    Path("new").write_text("right")
    assert "deleted 1 fixed" in opdiff("prune").stdout


def test_refusing_a_model_is_no_fix(fuzz):
    fuzz("wrong")
    [case] = Path("cases").iterdir()
    Path("new").write_text("lacking")
    assert opdiff("fuzz", "--around", case, "--examples", 5, "--jobs", 1, "--out", "out").returncode == 1
    accept(case, "--fixed")
    assert fuzz("lacking", "--only-op", "Abs").returncode == 1


def test_two_branches_find_one_bug_under_one_id_and_two_names(fuzz):
    for seed, folder in ((1, "cases"), (2, "theirs")):
        fuzz("from-4", "--cases", folder, seed=seed)
        accept(*Path(folder).iterdir(), "--reason", f"reported in {folder}")
    [ours], [theirs] = bugs(), bugs("--cases", "theirs")
    shutil.move(theirs["cases"][0], "cases")
    assert [(bug["id"], len(bug["cases"])) for bug in bugs()] == [(ours["id"], 2)] and theirs["id"] == ours["id"]


def test_a_further_form_lies_in_its_bugs_entry_and_has_its_reason(fuzz):
    fuzz("from-7")
    accept()
    [lead] = Path("cases").iterdir()
    fuzz("from-4")
    new = [each for each in Path("cases").iterdir() if each != lead]
    accept(*new)
    assert list(Path("cases").iterdir()) == [lead] and {case.reason for case in Store(lead.parent).cases()} == {
        "reported"
    }
    assert all("reported" not in path.read_text() for path in lead.glob("forms/*/case.json"))
    assert opdiff("replay", new[0], "--json").returncode == 1 and len(bugs()) == 1
    assert fuzz("from-4").returncode == 0
    Path("new").write_text("from-7")
    assert "deleted 0 fixed" in opdiff("prune").stdout


@pytest.mark.parametrize(
    ("old", "new", "status", "shared"),
    [
        ("wrong-in-float64", "wrong-in-float64", 0, True),
        ("dead", "wrong", 2, False),
        ("right", "lacking", 1, False),
        ("busy", "rare", 1, False),
    ],
)
def test_an_earlier_release_excuses_only_what_it_fails_alike(fuzz, young, old, new, status, shared):
    Path("old").write_text(old)
    done = fuzz(new, "--since", "mine:old", dtypes="float32,float64")
    excused = young.report()["targets"]["mine:run"]["shared"]
    assert (done.returncode, bool(excused)) == (status, shared), done
    assert f" {excused} shared failures" in done.stdout and f"imported mine:old from {young.folder}" in done.stderr


def test_code_is_not_compared_with_itself(fuzz):
    done = fuzz("right", "--since", f"mine.py:run@{sys.executable}")
    assert done.returncode == 2 and "are the same code" in done.stderr


def test_another_interpreter_runs_its_own_release_and_not_the_working_copy(fuzz, young):
    (installed := young.folder / "installed").mkdir()
    (installed / "mine.py").write_text("from young_runtime import right as run")
    (python := young.folder / "python").write_text(f'#!/bin/sh\nPYTHONPATH={installed} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    assert fuzz("wrong", "--since", f"mine:run@{python}", examples=3).returncode == 1


def test_another_interpreter_does_not_inherit_the_path(young, monkeypatch):
    (young.folder / "elsewhere").mkdir()
    shutil.move("young_runtime.py", "elsewhere")
    monkeypatch.setenv("PYTHONPATH", "elsewhere", prepend=":")
    runs = [
        opdiff("fuzz", "--target", f"young_runtime:right{each}", *FLAGS, "--examples", 9)
        for each in ("", f"@{sys.executable}")
    ]
    assert [each.returncode for each in runs] == [0, 2] and "No module named" in runs[1].stderr
