"""A case's repro.py passes on a right result only, and on any system."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from in_process import example, running
from run_scripts import endings

from opdiff.harness.baseline.repro import standalone_script
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.oracles.targets import TargetError

TARGET = """
import numpy as np
__version__ = "7.1"
def run(model, feeds):
    raise RuntimeError("no")
"""
NAN = "np.float32([np.nan, 2])"
MODELS = {
    "two outputs": (
        example("(float[2] x) => (float a, float b) { a = Neg(x)  b = Exp(x) }", x=[0, 1]),
        ["-x, np.exp(x)"],
        ["x, np.exp(x)", "-x, np.exp(x) + 0.01", "-x.astype(float), np.exp(x)", "-x[None], np.exp(x)", "-x,"],
    ),
    "several answers": (
        example("(float[2] x) => (float y) { y = Relu(x) }", x=[np.nan, 2]),
        [f"{NAN},", "np.float32([0, 2]),"],
        ["np.float32([123, 2]),", "np.float32([0, 3]),"],
    ),
    "any order": (
        example("(float[3] x) => (float v, int64 i) <int64[1] k = {2}> { v, i = TopK<sorted = 0>(x, k) }", x=[1, 2, 3]),
        ["x[[1, 2]], np.array([1, 2])", "x[[2, 1]], np.array([2, 1])"],
        ["x[[2, 2]], np.array([2, 2])"],
    ),
    "text": (
        example("(float[1] x) => (string y) { y = Cast<to = 8>(x) }", x=[0.5]),
        ["np.array(['0.5']),", "np.array(['5e-1'], object),"],
        ["np.array(['0.6']),"],
    ),
    "sequence": (
        example("(float[1] x) => (seq(float) y) { y = SequenceConstruct(x, x) }", x=[1]),
        ["[x, x],"],
        ["[x],", "[x, -x],"],
    ),
}


def script_of(runner, failure):
    return standalone_script(runner, failure, is_flaky=False, needs_bytes=False, source="")


def test_a_script_passes_on_every_right_result_and_on_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "refusing.py").write_text(TARGET)
    wanted = {}
    with running() as runner:
        for name, (failing, right, wrong) in MODELS.items():
            script = script_of(runner, runner.run("refusing:run", failing))
            assert script.startswith('"""\nFails with refusing:run 7.1.') and "CPU to CPU" not in script
            for at, result in enumerate(right + wrong):
                mended = f"x = feeds['x']\noutputs = {result}\nassert len(outputs)"
                lines = (line for line in script.splitlines() if not line.startswith("outputs ="))
                (path := tmp_path / f"{name} {at}.py").write_text(
                    "\n".join(lines).replace("assert len(outputs)", mended)
                )
                wanted[path] = "passed" if result in right else "AssertionError"
    assert dict(zip(wanted, (each.partition(":")[0] for each in endings(list(wanted))))) == wanted


def test_a_script_names_the_cpu_and_needs_no_glibc(tmp_path):
    with running() as runner:
        seen = runner.run("onnxruntime", MODELS["two outputs"][0])
        script = script_of(runner, replace(seen, judgement=Judgement(Verdict.VALUE)))
    assert "Kernels differ from CPU to CPU" in script
    elsewhere = "import ctypes, platform, onnxruntime\nplatform.libc_ver, ctypes.CDLL = lambda: ('', ''), None\n"
    (tmp_path / "repro.py").write_text(elsewhere + script)
    assert endings([tmp_path / "repro.py"]) == ["passed"]


def test_a_missing_node_package_is_no_crash(tmp_path):
    with running() as runner:
        try:
            seen = runner.run("onnxruntime-web", MODELS["two outputs"][0])
        except TargetError:
            pytest.skip("onnxruntime-web is not installed")
        script = script_of(runner, replace(seen, judgement=Judgement(Verdict.CRASH)))
    (tmp_path / "repro.py").write_text(f"import sys\nsys.prefix = {str(tmp_path)!r}\n{script}")
    done = subprocess.run([sys.executable, "repro.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "npm install onnxruntime-web" in done.stderr.splitlines()[-1]
