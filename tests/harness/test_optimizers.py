"""A user's optimizer as a target, and the pass that a built-in optimizer's failure needs."""

import json
from itertools import combinations
from pathlib import Path

import onnx
import pytest
from in_process import example, opdiff, refusal, running
from run_scripts import endings
from toy_project import fuzz

from opdiff.harness.baseline.replay import open_saved
from opdiff.harness.triage.describe import described
from opdiff.harness.triage.locate import _needed

CASES = Path(__file__).parents[2] / "cases"


def test_a_users_optimizer_is_shown_before_and_after(young):
    done = young.run(*fuzz("optimizer=young_runtime:drop_neg", "Neg", "--dtype", "float32", "--examples", 8))
    [case] = young.case_folders()
    assert done.returncode == 1 and young.causes() == [("Neg", "value")]
    assert onnx.load(case / "rewritten.onnx").graph.node[0].op_type == "Identity"
    assert "After the optimizer" in (young.folder / "out" / "index.html").read_text()
    assert "= Identity (" in opdiff("replay", case).stdout.partition("once it is optimized")[2]
    assert endings([case / "repro.py"])[0].startswith("AssertionError")


def test_an_optimizer_that_raises_names_its_line(young):
    young.run(
        *fuzz("optimizer=young_runtime:choke", "Neg", "--dtype", "float32", "--examples", 2, "--reduce-time", "1s")
    )
    [bug] = json.loads(opdiff("list", "--json").stdout)
    assert bug["severity"] == "error" and bug["site"].startswith("young_runtime.py:")
    assert "optimizer=module:function" in refusal("fuzz", "--target", "optimizer=young_runtime")


def test_the_runtimes_own_bugs_are_not_the_optimizers(young):
    folders = [path for op in ("slice", "lstm", "einsum", "convinteger") for path in CASES.glob(f"onnxruntime-{op}-*")]
    rows = json.loads(opdiff("replay", *folders, "--target", "optimizer=young_runtime:keep", "--json").stdout)
    assert len(rows) > 8 and {row["verdict"] for row in rows} <= {"inconclusive", "pass", "unsupported"}


def test_nor_is_one_into_which_a_right_rewrite_leads_the_runtime(young):
    (young.folder / "right.py").write_text(
        "import onnx\n"
        "def widen(model):\n"
        "    end = onnx.helper.make_tensor('end', 7, [1], [2**31 - 1])\n"
        "    model.graph.initializer[1].CopyFrom(end)\n"
        "    return model\n"
    )
    backward = example(
        "(float[1] x) => (float[0] y) <int64[1] start = {1}, int64[1] end = {5}, int64[1] step = {-1}>"
        '{ y = Slice(x, start, end, "", step) }',
        x=[1],
    )
    with running() as runner:
        judgement = runner.run("optimizer=right:widen", backward).judgement
    assert (judgement.verdict, judgement.detail) == (
        "inconclusive",
        "the rewritten model is right, and onnxruntime fails on it",
    )


def site_on(name, failing):
    with running() as runner:
        failure = runner.run(name, failing)
        assert failure.fails
        return described(runner, failure, (), is_flaky=False)[0]


def test_onnxruntimes_pass_and_native_frames_are_found():
    [wrong], [crash] = (
        CASES.rglob(f"onnxruntime-opt-{each}-*") for each in ("div-mul-value", "layernormalization-crash")
    )
    assert site_on("onnxruntime-opt", open_saved(wrong).example).passes == ("DivMulFusion",)
    site = site_on("onnxruntime-opt", open_saved(crash).example)
    assert site.passes == ("SkipLayerNormFusion",) and site.frames[0].startswith("onnxruntime_pybind11_state+0x")


@pytest.mark.parametrize(
    ("name", "package", "named"),
    [
        ("onnxslim", "onnxslim", "dead_node_elimination"),
        ("onnxscript-opt", "onnxscript", "_no_op"),
        ("onnxsim", "onnxsim", "eliminate_nop_with_unit"),
    ],
)
def test_each_optimizer_can_leave_a_pass_out(name, package, named):
    """Adding zero is a pass's to remove, and that loses the sign of -0."""
    pytest.importorskip(package)
    text = "(float[1] x) => (float[1] y) <float zero = {0}> { n = Neg(x)  s = Add(n, zero)  y = Reciprocal(s) }"
    signed = example(text, x=[0])
    with running() as runner:

        def keeps_the_sum(without):
            return runner.run(name, signed, without=without).answer.outputs[0][0][0] > 0

        assert not keeps_the_sum([])
        [needed] = _needed(runner.workers.call(name, "passes").outputs[0][0], keeps_the_sum)
    assert needed.startswith(named)


@pytest.mark.parametrize("culprits", [*map(list, combinations("abcde", 2)), ["c"]])
def test_bisecting_finds_the_passes_that_cure_alone_or_together(culprits):
    assert _needed("abcde", lambda without: set(culprits) & set(without)) == culprits
    assert _needed("abcde", lambda without: set(culprits) <= set(without)) == culprits
