"""opdiff fuzz --like."""

import json

import numpy as np
import onnx
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

from opdiff.harness.baseline.replay import open_saved

RUNTIME = """
import json, numpy as np
from opdiff import engine
def run(model, feeds):
    nodes = [(n.op_type, [each.i for each in n.attribute]) for n in model.graph.node]
    with open("seen", "a") as file:
        kinds = sorted({each.dtype.name for each in feeds.values()})
        print(json.dumps([nodes, model.opset_import[0].version, kinds, [x.shape for x in feeds.values()]]), file=file)
    return engine.run(model, feeds)
def odd(model, feeds):
    is_hit = model.graph.node[-1].op_type == "Softmax"
    return [y * 2 if is_hit and y.ndim and y.shape[-1] % 2 else y for y in engine.run(model, feeds)]
"""
LIKE = ("fuzz", "--like", "m.onnx", "--jobs", 1, "--seed", 1, "--examples", 60)


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    (project.folder / "runtime.py").write_text(RUNTIME)
    monkeypatch.chdir(project.folder)
    proto = model("(float[n, 48] x) => (float[n, 20] y) { p = MatMul(x, w) r = Relu(p) y = Softmax<axis = 1>(r) }", 15)
    proto.graph.initializer.append(numpy_helper.from_array(np.ones((48, 20), np.float32), "w"))
    onnx.save(proto, "m.onnx")


def test_examples_keep_to_the_model_at_its_sizes_and_around_them(project):
    assert opdiff(*LIKE, "--dim", "n=11", "--target", "runtime:run").returncode == 0
    graphs, opsets, dtypes, shapes = zip(*map(json.loads, (project.folder / "seen").read_text().splitlines()))
    assert {str(node) for nodes in graphs for node in nodes} == {"['MatMul', []]", "['Relu', []]", "['Softmax', [1]]"}
    assert set(map(len, graphs)) == {1, 2, 3} and set(opsets) == {15} and all(each == ["float32"] for each in dtypes)
    assert [[11, 48]] in shapes and len(set(map(str, shapes))) > 15


def test_a_fault_beside_the_models_size_is_found(project):
    assert opdiff("check", "m.onnx", "--target", "runtime:odd").returncode == 0
    assert opdiff(*LIKE, "--target", "runtime:odd").returncode == 1
    examples = [open_saved(folder).example for folder in project.case_folders()]
    assert {(*each.model.ops, each.model.opsets[""]) for each in examples} == {("Softmax", 15)}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--like", "m.onnx", "--family", "node"), "goes with none"), (("--dim", "n=1"), "are for the model of --like")],
)
def test_flags_that_do_not_go_together_are_refused(flags, cause):
    assert cause in refusal("fuzz", *flags)
