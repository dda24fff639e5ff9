"""The exporter as a target, in one worker because its start is slow."""

import os
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from in_process import example

from opdiff.engine.example import complete
from opdiff.engine.ir.graph import Node
from opdiff.harness.triage.describe import described

pytest.importorskip("onnxscript")

# Counts the exports, and breaks a roll of complex numbers by 2, and once they are optimized, Abs and a batch's Floor.
PLANTED = """
    import pathlib, torch

    export, optimize = torch.onnx.export, torch.onnx.ONNXProgram.optimize

    def counted(program, *arguments, **options):
        with pathlib.Path(__file__).with_name("exports").open("a") as log:
            log.write(".")
        for node in program.graph.nodes if hasattr(program, "graph") else ():
            if "roll" in str(node.target) and node.meta["val"].is_complex() and list(node.args[1]) == [2]:
                node.args = (node.args[0], [1], *node.args[2:])
                program.graph_module.recompile()
        return export(program, *arguments, **options)

    def broken(program):
        optimize(program)
        for node in program.model.graph:
            node.op_type = node.op_type.replace("Abs", "Neg")
            if len(program.model.graph.outputs) > 1:
                node.op_type = node.op_type.replace("Floor", "Ceil")

    torch.onnx.export, torch.onnx.ONNXProgram.optimize = counted, broken
"""


def roll(shape, declared, **attributes):
    base = example(f"(float{declared} x) => (float y) {{ y = Neg(x) }}", x=np.arange(np.prod(shape)).reshape(shape))
    nodes = (Node("opdiff::Roll", ("x",), ("y",), attributes),)
    return complete(replace(base.model, graph=replace(base.model.graph, nodes=nodes)), base.steps)


def test_a_batch_is_one_export_and_hides_no_variant(runner, check_repro, subtraction, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(PLANTED))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep if "PYTHONPATH" in os.environ else None)
        runner.workers.worker("torch-export")
    exports = tmp_path / "exports"
    exports.write_text("")
    shaped = example("(float[2, 3] x, int64[1] s) => (float[6] y) { y = Reshape(x, s) }", x=np.eye(2, 3), s=[6])
    right = [roll((2, 3), "[2, 3]", shifts=(-4,), dims=(-1,)), roll((3,), "[n]", shifts=(7,)), subtraction, shaped]
    wrong = [roll((3,), "[3]", shifts=(2,), dims=(0,)), example("(float[1] x) => (float[1] y) { y = Abs(x) }", x=[1])]

    batched = example("(float[1] x) => (float[1] y) { y = Floor(x) }", x=[0.5])

    runner.workers.announce("torch-export", [*right, *wrong, batched])
    assert [runner.run("torch-export", each).verdict for each in right] == ["pass"] * 4
    assert exports.read_text() == "."
    assert [runner.run("torch-export", each).verdict for each in wrong] == ["value"] * 2
    assert [runner.run("torch-export", batched).verdict for _ in range(2)] == ["value", "pass"]
    assert runner.run("torch-export", right[1]).verdict == "pass"
    listed = example("(float[1] x) => (seq(float[1]) y) { y = SequenceConstruct(x) }", x=[1])
    assert runner.run("torch-export", listed).verdict == "unsupported"

    failure = runner.run("torch-export", wrong[1])
    script = described(runner, failure, (), is_flaky=False)[1]["repro.py"].decode()
    assert "aten.abs" in script and "optimize=True" in script and "opdiff" not in script
    check_repro("torch-export")
