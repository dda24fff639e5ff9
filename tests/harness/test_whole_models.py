"""opdiff check: the answer for each output, its cause, and models as exporters write them."""

import json
import shutil

import numpy as np
import onnx
import planted_bugs
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

from opdiff.harness.baseline.replay import open_saved

RUNTIME = """
import json, numpy as np, planted_bugs
def right(model, feeds):
    return planted_bugs.real(model, feeds)
def whole(model, feeds):
    outputs = right(model, feeds)
    return [each * np.float32(1.01) for each in outputs] if len(model.graph.node) >= 90 else outputs
def alone(model, feeds):
    outputs = right(model, feeds)
    return [each + 1 for each in outputs] if [node.op_type for node in model.graph.node] == ["Tanh"] else outputs
def spy(model, feeds):
    if len(model.graph.node) > 2:
        with open("seen", "a") as file:
            print(json.dumps({name: feed.tolist() for name, feed in feeds.items()}), file=file)
    return right(model, feeds)
"""


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    shutil.copy(planted_bugs.__file__, project.folder)
    (project.folder / "runtime.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)


def check(target, *more):
    return opdiff("check", "m.onnx", "--target", f"runtime:{target}", "--out", "out", "--reduce-time", "1s", *more)


def deep(layers=30):
    """After a few of these layers, worst-case radii admit anything."""
    nodes = (f"p{at} = MatMul(v{at}, w) t{at} = Tanh(p{at}) v{at + 1} = Add(t{at}, v{at})" for at in range(layers))
    proto = model(f"(float[4, 64] v0) => (float[4, 64] v{layers}) {{ {' '.join(nodes)} }}")
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32) / 8
    proto.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(proto, "m.onnx")


def test_the_last_output_of_a_deep_model_is_judged(project):
    deep()
    result = check("right")
    assert result.returncode == 0 and "90 of 90 nodes and 1 of 1 outputs judged" in result.stdout
    [output] = project.report()["outputs"]
    assert output["verdict"] == "pass" and 0 < output["error"] < output["bound"] < 0.05


def test_a_fault_of_the_whole_model_alone_is_found_and_replays(project):
    deep()
    assert check("whole").returncode == 1
    assert [each["verdict"] for each in project.report()["outputs"]] == ["value"]
    [folder] = project.case_folders()
    assert opdiff("replay", folder).returncode == 1
    assert opdiff("replay", folder, "--target", "runtime:right").returncode == 0


def test_a_node_that_fails_only_in_isolation_is_not_called_the_cause(project):
    deep(2)
    result = check("alone")
    assert "only in isolation" in result.stderr and "first goes wrong" not in result.stderr
    assert project.report()["outputs"][0]["verdict"] == "pass"


def test_the_cause_is_confirmed_and_kept_unreduced(project, monkeypatch):
    monkeypatch.setenv("PLANTED", "matmul_adds_one")
    deep(2)
    result = opdiff("check", "m.onnx", "--target", "planted_bugs:run")
    assert "with 2 nodes taken out, so that is the whole cause" in result.stderr
    [folder] = project.case_folders()
    assert open_saved(folder / "unreduced").example.largest == 64 * 64 > open_saved(folder).example.largest


@pytest.mark.parametrize(("gap", "status", "words"), [(0, 0, "as you expect"), (0.17, 1, "computes something else")])
@pytest.mark.parametrize("form", ["folder", "flag"])
def test_the_users_own_outputs_count(project, form, gap, status, words):
    onnx.save(model("(float[3] x) => (float[3] y) { y = Neg(x) }"), "m.onnx")
    x = np.float32([1, 2, 3])
    (project.folder / "data").mkdir()
    onnx.save_tensor(numpy_helper.from_array(x), "data/input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(np.float32(gap) - x), "data/output_0.pb" if form == "folder" else "y.pb")
    result = check("right", "--input", "data", *["--expect", "y=y.pb"] * (form == "flag"))
    assert result.returncode == status and words in result.stdout


def test_expected_outputs_need_the_inputs():
    onnx.save(model("(float[3] x) => (float[3] y) { y = Neg(x) }"), "m.onnx")
    np.save("y.npy", np.float32([1, 2, 3]))
    assert "give x with --input" in refusal("check", "m.onnx", "--expect", "y=y.npy")


def test_a_decoder_runs_for_several_steps_on_its_own_cache(project):
    text = """(int64[b, new] ids, float[b, past] past_key, float[b, total] mask) => (float[b, total] present_key)
        <float[3] table = {1, 2, 3}>
        { k = Gather(table, ids) c = Concat<axis = 1>(past_key, k) present_key = Mul(c, mask) }"""
    onnx.save(model(text), "m.onnx")
    assert check("spy").returncode == 0
    steps = list(map(json.loads, (project.folder / "seen").read_text().splitlines()))[-3:]
    assert [len(step["mask"][0]) - len(step["past_key"][0]) for step in steps] == [8, 1, 1]
    assert steps[2]["past_key"][0] == steps[1]["past_key"][0] + [steps[1]["ids"][0][0] + 1]


def test_a_node_that_bends_the_specification_is_read_as_runtimes_do():
    text = '(float[1, 32] x) => (float[1, 7, 5, 2] y) <int64 step = {4}, int64 n = {8}> { y = STFT(x, step, "", n) }'
    onnx.save(model(text), "m.onnx")
    assert "float32[1, 7, 5, 2]" in opdiff("shapes", "m.onnx").stdout
    result = check("right")
    assert result.returncode == 0 and "bends the specification" in result.stderr and "1 of 1 nodes" in result.stdout
