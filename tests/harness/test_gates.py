"""Runs that answer one question: is it a regression, is the fix whole, does it do what it claims?"""

import shutil

import numpy as np
import pytest
from in_process import opdiff, refusal
from toy_project import OPDIFF, fuzz

from opdiff.engine.example import Example
from opdiff.engine.ir.dtypes import BOOL, FLOAT16, INT32, INT64
from opdiff.generators.seeded import generate
from opdiff.harness.running.config import Config, opset_range
from opdiff.harness.running.fuzz.scheduler import FixedScheduler
from opdiff.harness.running.selection import scope_of

OPS = ["--only-op", "Neg,Abs,Floor,Ceil", "--family", "graph", "--examples", 80]


def new_bugs(project):
    return [(bug["severity"], *bug["ops"]) for bug in project.whole_report()["bugs"] if bug["status"] == "new"]


def since_old(young, target):
    return young.run(*fuzz(f"young_runtime:{target}", "", *OPS, "--since", "young_runtime:old"))


def test_old_bugs_pass_the_gate_even_if_they_are_saved(young):
    same = f"{shutil.copy('young_runtime.py', 'copy.py')}:old"
    assert young.run(*fuzz(same, "Neg", "--examples", 10)).returncode == 1
    saved = young.case_folders()
    done = young.run(*fuzz(same, "", *OPS, "--since", "young_runtime:old"))
    results = young.whole_report()["targets"][same]
    assert (done.returncode, young.case_folders()) == (0, saved), done
    assert results["shared"] == results["outcomes"]["known"] > 10 and "0 regressions" in done.stdout


@pytest.mark.parametrize(("target", "bug"), [("regressed", ("wrong", "Ceil")), ("worse", ("error", "Neg"))])
def test_a_regression_fails_the_gate_and_is_named_alone(young, target, bug):
    done = since_old(young, target)
    assert done.returncode == 1 and [each[:2] for each in new_bugs(young)] == [bug]
    assert young.causes() == [(bug[1], "value" if bug[0] == "wrong" else "error")]
    assert ("1 regression" in done.stdout) == (target == "regressed")


def test_a_gate_needs_an_earlier_release_that_starts(young):
    assert "no other release" in refusal("fuzz", "--target", "torch", "--since", "onnxruntime")
    assert "cannot start" in refusal("fuzz", "--target", "young_runtime:old", "--since", "gone:run", "--jobs", 1)


@pytest.mark.parametrize(("fixed", "status"), [("half_fixed", 1), ("right", 0)])
def test_around_a_case_only_a_whole_fix_passes(young, fixed, status):
    source = young.folder / "mine.py"
    source.write_text("from young_runtime import unfixed as run\n")
    young.run(*fuzz("mine:run", "Neg", "--examples", 10))
    [case] = young.case_folders()
    opdiff("accept", case, "--reason", "reported")
    source.write_text(f"from young_runtime import {fixed} as run  # Fixed.\n")
    done = young.run(*OPDIFF, "fuzz", "--around", case, "--examples", 100, "--seed", 0, "--jobs", 1, "--out", "out")
    assert (done.returncode, new_bugs(young)) == (status, [("wrong", "Neg")] * status), done
    assert young.report()["families"]["around"] > 30 and len(young.report()["ops"]) > 1


def test_nothing_beyond_its_claims_reaches_a_runtime(young):
    (young.folder / "pyproject.toml").write_text(
        '[tool.opdiff]\nonly-ops = ["Neg", "Abs", "Floor"]\ndtypes = ["float"]\nopset = "13-17"\n'
    )
    done = young.run(*OPDIFF, "fuzz", "--target", "young_runtime:strict", "--examples", 80, "--jobs", 1, "--out", "out")
    assert (done.returncode, young.causes()) == (1, [("Floor", "value")]), done
    assert (
        young.report()["examples"] == 80 and not young.report()["targets"]["young_runtime:strict"]["verdicts"]["error"]
    )


def test_conformance_keeps_to_the_claims(young):
    (young.folder / "test_mine.py").write_text(
        "from opdiff.harness.pytest_plugin import conformance\n"
        'TestOnnx = conformance("young_runtime:strict", '
        'only_ops=["Neg", "Abs"], dtypes="float32", opset="13-17", examples=3)\n'
    )
    done = young.run(OPDIFF[0], "-m", "pytest", "-q", "-k", "node or graph")
    assert done.returncode == 0 and "4 passed" in done.stdout, done


def test_a_dtype_leaves_indices_shapes_and_conditions_alone():
    config = Config(dtypes=["float16"], opset="11-13", examples=400)
    drawn = generate(FixedScheduler(config, scope_of(config)).recipes(0, 400), scope_of(config))
    examples = [each for each in drawn if each]
    assert all(isinstance(each, Example) and 11 <= each.model.opsets[""] <= 13 for each in examples)
    fed = {feed.dtype for each in examples for feed in each.steps[0].values() if isinstance(feed, np.ndarray)}
    assert {FLOAT16, INT64} <= fed <= {FLOAT16, INT64, INT32, BOOL} and len(examples) > 280
    assert {"Reshape", "Gather", "Where"} <= set(FixedScheduler(config, scope_of(config)).ops)
    assert not {"Not", "BitShift", "QuantizeLinear", "Gelu"} & set(FixedScheduler(config, scope_of(config)).ops)


def test_claims_are_read_or_refused_by_name():
    assert [opset_range(text) for text in ("17", "13-17", "-17")] == [(17, 17), (13, 17), (1, 17)]
    assert "such as 17" in refusal("fuzz", "--opset", "17-13")
    assert "did you mean float32" in refusal("fuzz", "--dtype", "flaot32")
    assert "no model fits" in refusal("fuzz", "--op", "Not", "--dtype", "float32")
