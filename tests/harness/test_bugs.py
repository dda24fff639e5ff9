"""Cases as bugs: grouping, ranking, sites, and the commands that work on a folder of them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import young_runtime
from in_process import opdiff, refusal
from toy_project import Project, fuzz

from opdiff.harness.baseline.case import Case, TargetResult
from opdiff.harness.baseline.feature import Feature
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.site import Site
from opdiff.harness.judging.verdicts import Verdict
from opdiff.harness.reporting.bugs import group
from opdiff.harness.reporting.reasons import history, reasons, specifications

TARGET = "young_runtime:three_faults"


def line_of(comment):
    return next(
        at for at, text in enumerate(Path(young_runtime.__file__).read_text().splitlines(), 1) if comment in text
    )


def listed(*more):
    return json.loads(opdiff("list", "--json", *more).stdout)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("three-faults"))
    shutil.copy(young_runtime.__file__, project.folder)
    assert project.run(*fuzz(TARGET, "Neg Abs Floor Ceil", "--examples", 120)).returncode == 1
    return project.folder / "cases"


@pytest.fixture
def cases(found, young):
    return shutil.copytree(found, young.folder / "cases")


def test_three_faults_are_three_bugs_worst_first(cases):
    bugs = listed()
    assert [(bug["target"], bug["severity"], sorted(bug["ops"])) for bug in bugs] == [
        (TARGET, "wrong", ["Neg"]),
        (TARGET, "error", ["Abs", "Ceil"]),
        (TARGET, "inexact", ["Floor"]),
    ]
    assert bugs[1]["site"].startswith(f"young_runtime.py:{line_of('The line that raises')} in refuse")
    assert bugs[0]["site"] == "" and all(Path(case, "case.json").exists() for bug in bugs for case in bug["cases"])
    assert opdiff("list").stdout.splitlines()[-1].startswith("3 bugs in ")


def test_a_bug_is_accepted_by_its_id_and_no_other_with_it(cases):
    before = listed()
    assert opdiff("accept", before[1]["id"], "--reason", "reported").returncode == 0
    assert [(bug["id"], bug["status"]) for bug in listed()] == list(
        zip((bug["id"] for bug in before), ["new", "accepted", "new"])
    )
    assert "no bug bug-000000" in refusal("accept", "bug-000000", "--reason", "reported")
    assert "no folder elsewhere" in refusal("list", "--cases", "elsewhere")


def test_fixed_bugs_are_marked_and_dropped_and_no_others(cases, young):
    source = young.folder / "young_runtime.py"
    source.write_text("\n\n" + source.read_text().replace("slightly_off, Neg=np.positive", "slightly_off"))
    assert "would delete 1 fixed case" in opdiff("prune", "--dry-run").stdout and len(listed()) == 3
    assert opdiff("refresh").returncode == 0
    assert [bug["severity"] for bug in listed()] == ["error", "inexact"] and len(listed("--all")) == 3
    assert f":{line_of('The line that raises') + 2} in refuse" in listed()[0]["site"]
    assert "deleted 1 fixed case" in opdiff("prune").stdout and len(listed("--all")) == 2
    source.unlink()
    assert "deleted 0 fixed cases" in opdiff("prune").stdout


def test_replay_takes_a_folder_of_cases(cases):
    replayed = opdiff("replay", cases, "--json")
    assert replayed.returncode == 1
    assert sorted(row["case"] for row in json.loads(replayed.stdout)) == sorted(map(str, cases.iterdir()))


def test_a_crash_and_a_hang_name_their_lines(young):
    assert (
        young.run(
            *fuzz("young_runtime:crashing", "Neg Abs Ceil", "--examples", 12, "--timeout", 0.4, "--reduce-time", "1s")
        ).returncode
        == 1
    )
    sites = {tuple(sorted(bug["ops"])): bug["site"] for bug in listed()}
    assert sites.keys() == {("Abs", "Neg"), ("Ceil",)}
    assert sites["Abs", "Neg"].startswith(f"SIGSEGV in young_runtime.py:{line_of('The line that crashes')} in segfault")
    assert sites["Ceil",].startswith(f"young_runtime.py:{line_of('The line that hangs')} in hang")


def case(name, op="Add", verdict="error", frames=(), features=(), dtypes=("float32",), version="1", **symptom):
    choices = frozenset(Feature(op, "A", "dtype", each) for each in dtypes)
    triggers = (frozenset(Feature(op, *each) for each in features),)
    signature = Signature(verdict=Verdict(verdict), ops=frozenset([op]), triggers=triggers, choices=choices, **symptom)
    return Case(name, "mine:run", version, signature, [op], site=Site(frames))


def grouped(*cases):
    return [sorted(each.name for each in bug.cases) for bug in group(cases)]


def test_a_site_and_a_symptom_make_a_bug():
    line, other = ("k.py:3 in f",), ("k.py:9 in f",)
    assert grouped(case("a", frames=line), case("b", "Conv", frames=line, dtypes=["int8"])) == [["a", "b"]]
    assert grouped(case("a", frames=line), case("b", frames=other)) == [["a"], ["b"]]
    assert grouped(case("a", frames=line), case("b", verdict="crash", frames=line)) == [["b"], ["a"]]
    assert grouped(case("a", frames=line, message="one"), case("b", "Conv", frames=line, message="two")) == [
        ["a"],
        ["b"],
    ]
    assert grouped(case("a", frames=line), replace(case("b", frames=line), target="other:run")) == [["a"], ["b"]]


def test_without_a_site_the_trigger_decides():
    def wrong(name, *features, **more):
        return case(name, "Resize", "value", features=features, **more)

    cubic, nearest = wrong("a", ("mode", "equals", "cubic")), wrong("b", ("mode", "equals", "nearest"))
    assert grouped(
        cubic,
        nearest,
        wrong("c", ("mode", "equals", "cubic"), ("", "length", "", 4)),
    ) == [["a", "c"], ["b"]]
    assert grouped(wrong("a"), wrong("b", dtypes=["int8"]), wrong("c", slight=True)) == [["a"], ["b"], ["c"]]


def test_a_function_that_all_operators_share_joins_none_of_them():
    words = "Failed to analyse the node since it is impossible to unify two facts"
    assert len(grouped(*(case(op, op, frames=("solver::apply",), message=words) for op in ("Gemm", "OneHot")))) == 2


def test_the_class_comes_first_and_then_the_harm():
    cases = [
        case("slight", "Exp", "value", slight=True),
        case("error", "Sin"),
        case("empty", "Add", "shape", features=[("", "empty input")]),
        case("nan", "Pow", "value", features=[("X", "NaN")]),
        case("seldom", "Tanh", "value"),
        case("plain", "Mul", "value"),
        case("hang", "Loop", "timeout", dtypes=["float8_e5m2"]),
    ]
    assert [name for [name] in grouped(*cases)] == ["plain", "seldom", "error", "slight", "empty", "nan", "hang"]


def test_a_case_says_why_in_plain_words():
    plain = case("a", "Slice", "shape", features=[("data", "rank", "", 3), ("steps", "negative")])
    *failing, passing = (Feature("Slice", "", "version", each) for each in ("1", "11", "13"))
    versions = {"choices": frozenset(failing), "passed": frozenset([passing])}
    answers = {
        "torch": TargetResult(version="2", verdict=Verdict.PASS, detail=""),
        "onnx-reference": TargetResult(version="1", verdict=Verdict.SHAPE, detail="", same=True),
    }
    whole = replace(plain, signature=replace(plain.signature, **versions), answers=answers)
    why = dict(reasons(whole))
    assert why["Trigger"] == "data has rank 3 or more, steps holds negative values"
    assert (why["Opsets"], why["Same result"]) == ("versions 1 and 11; 13 passes", "onnx-reference")
    assert why["Expected by"].endswith("torch agrees")
    assert specifications(whole) == [("Slice-11", "https://onnx.ai/onnx/operators/onnx__Slice.html#slice-11")]
    assert specifications(case("b", "com.microsoft::Attention"))[0].address.endswith("#com.microsoft.Attention")


def test_of_several_releases_the_first_that_fails_is_named():
    verdicts = {"0.10": "value", "0.9": "value", "0.8": "pass", "0.7": "unsupported", "0.11": "pass"}
    answers = {
        version: TargetResult(version=version, verdict=Verdict(each), detail="") for version, each in verdicts.items()
    }
    assert history(answers) == "first fails in 0.9; 0.8 passes; fixed in 0.11"
