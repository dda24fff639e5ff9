"""A user's model reaches every target as it is: with its local functions, and with the inputs that they give."""

import json

import numpy as np
import onnx
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

DEFAULTED = "(float[2] w, float[2] x) => (float[2] y) <float[2] w = {1, 1}> { y = Mul(x, w) }"
FOLDING = """
def fold(model):
    model.graph.node[0].op_type = "Identity"
    del model.graph.node[0].input[1]
    return model
"""
NO_FUNCTIONS = """
import toy_runtime
def run(model, feeds):
    if model.functions:
        raise RuntimeError("a local function")
    return toy_runtime.right(model, feeds)
"""


@pytest.fixture
def folder(project, monkeypatch):
    """A test-data folder that overrides the initializer."""
    monkeypatch.chdir(project.folder)
    (data := project.folder / "case/test_data_set_0").mkdir(parents=True)
    onnx.save(model(DEFAULTED), data.parent / "model.onnx")
    for file, name, values in (("input_0", "x", [1, 2]), ("input_1", "w", [3, 4]), ("output_0", "y", [3, 8])):
        onnx.save_tensor(numpy_helper.from_array(np.float32(values), name), data / f"{file}.pb")
    return data.parent


@pytest.mark.parametrize(
    ("target", "verdict"),
    [("onnxruntime", "pass"), ("optimizer=folding:fold", "value"), ("backend:it", "unsupported")],
)
def test_an_input_that_overrides_an_initializer_is_fed_or_refused(project, folder, target, verdict):
    (project.folder / "folding.py").write_text(FOLDING)
    (project.folder / "backend.py").write_text("import onnxruntime.backend as it")
    [row] = json.loads(opdiff("replay", folder, "--target", target, "--json").stdout)
    assert row["verdict"] == verdict


def test_check_feeds_it_too(folder):
    assert opdiff("check", folder / "model.onnx", "--input", folder, "--target", "onnxruntime").returncode == 0


def test_an_input_file_too_many_is_refused(folder):
    (folder / "test_data_set_0/input_2.pb").write_bytes(b"")
    assert "3 input files" in refusal("check", folder / "model.onnx", "--input", folder)


def test_local_functions_are_not_inlined(project, folder):
    (project.folder / "plain.py").write_text(NO_FUNCTIONS)
    function = '<domain: "other", opset_import: ["" : 20]> Flip (a) => (b) { b = Neg(a) }'
    onnx.save(model(f"(float[2] x) => (float[2] y) {{ y = other.Flip(x) }} {function}"), "net.onnx")
    result = opdiff("check", "net.onnx", "--target", "plain:run")
    assert result.returncode == 1 and "a local function" in result.stderr + result.stdout
