"""Each way to name a runtime of one's own."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from in_process import example, refusal
from toy_project import OPDIFF, Project

from opdiff.harness.baseline.layout import files
from opdiff.harness.files import write_folder
from opdiff.oracles.targets import parse, plugins, product_of

GUIDE = (Path(__file__).parents[2] / "docs" / "targets.md").read_text()
ODD = "a@b:c d"
RUNTIME = """
import types, unittest
from onnx.reference import ReferenceEvaluator

__version__ = "4.2"

def run(model, feeds):
    if model.graph.node[0].op_type == "Abs":
        raise NotImplementedError("no Abs")
    return ReferenceEvaluator(model).run(None, feeds)

def prepare(model, device):
    if model.graph.node[0].op_type == "Abs":
        raise unittest.SkipTest("no Abs")
    return types.SimpleNamespace(run=lambda inputs: run(model, dict(zip([i.name for i in model.graph.input], inputs))))

class Backend:
    prepare = staticmethod(prepare)
"""
# Identity needs no protobuf, which keeps the command quick.
COMMAND = """
import os, shutil, signal, sys
case = sys.argv[-1]
model = open(f"{case}/model.onnx", "rb").read()
assert sys.argv[1] == "$HOME; x@y"
if b"Abs" in model: print("no Abs"); sys.exit(77)
if b"Neg" in model: sys.exit("out of luck")
if b"Exp" in model: os.kill(os.getpid(), signal.SIGSEGV)
if b"Sin" not in model: shutil.copy(f"{case}/test_data_set_0/input_0.pb", f"{case}/test_data_set_0/output_0.pb")
"""


def unary(op):
    return example(f"(float[2] x) => (float[2] y) {{ y = {op}(x) }}", x=[-1, 2])


def from_guide(name):
    return re.search(rf"```python\n# {name}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    odd = tmp_path / ODD
    (odd / "mine-1.dist-info").mkdir(parents=True)
    (odd / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (odd / "mine-1.dist-info" / "entry_points.txt").write_text("[opdiff.targets]\nmy-runtime = mine:run\n")
    for each in (tmp_path, odd):
        (each / "mine.py").write_text(RUNTIME)
    # The path has a colon, which PYTHONPATH cannot hold.
    (tmp_path / "site").symlink_to(odd)
    (odd / "python").write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}/site exec {shlex.quote(sys.executable)} "$@"\n')
    (odd / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "name",
    ["mine:run", f"{ODD}/mine.py:run@{ODD}/python", "backend=mine", "mine.py:Backend", f"my-runtime@{ODD}/python"],
)
def test_python_code(name, runner, subtraction):
    assert runner.run(name, subtraction).verdict == "pass"
    assert runner.run(name, unary("Abs")).verdict == "unsupported"
    assert runner.workers.version(name) == "4.2"


def test_onnxruntimes_own_backend(runner, subtraction):
    assert runner.run("backend=onnxruntime.backend", subtraction).verdict == "pass"


def test_an_installed_entry_point_is_a_name(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder / "site")
    plugins.cache_clear()
    try:
        assert parse("my-runtime").options == {"entry_point": "my-runtime"}
    finally:
        plugins.cache_clear()


def test_a_commands_ways_to_end(runner, folder):
    (folder / "runner.py").write_text(COMMAND)
    name = f"command={shlex.quote(sys.executable)} -S runner.py '$HOME; x@y'"
    said = {op: runner.run(name, unary(op)).judgement for op in ("Exp", "Identity", "Relu", "Abs", "Neg", "Sin")}
    assert [each.verdict for each in said.values()] == ["crash", "pass", "value", "unsupported", "error", "error"]
    for op, words in {"Exp": "SIGSEGV", "Abs": "no Abs", "Neg": "out of luck", "Sin": "no output_0.pb"}.items():
        assert words in said[op].detail


def test_repro_of_a_file_runs_from_another_folder(check_repro):
    check_repro(f"{ODD}/mine.py:Backend")


def test_the_guides_command(check_repro, folder):
    (folder / "runner.py").write_text(from_guide("runner.py"))
    check_repro(f"command={shlex.quote(sys.executable)} runner.py")


def test_the_guides_function(folder):
    source = from_guide("my_runtime.py")
    assert len(source.splitlines()) <= 10
    (folder / "my_runtime.py").write_text(source)
    [command] = re.findall(r"^opdiff (fuzz --target my_runtime.*)", GUIDE, re.MULTILINE)
    project = Project(folder)
    done = project.run(
        *OPDIFF, *shlex.split(command), "--op", "Neg", "--family", "node", "--seed", 1, "--jobs", 1, "--out", "out"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.report()["targets"]["my_runtime:run"]["verdicts"]["pass"] > 50


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.py:run", "absent.py"),
        ("mine:__version__", "not a function"),
        ("backend=os", "nor an ONNX backend"),
        (f"absent@{ODD}/python", "entry point"),
        ("command=./absent", "No such file"),
        ("command=./mine.py", "Permission denied"),
        ("command='unclosed", "no closing quotation"),
        ("command=", "name a program"),
        ("tract[a=b]", "takes no options"),
    ],
)
def test_a_failure_to_start_is_one_line(name, cause, folder):
    write_folder(folder / "case", files(unary("Neg")))
    assert cause in refusal("replay", "case", "--target", name)


@pytest.mark.parametrize(
    ("product", "python"),
    [
        ("tract", "/a.py:b@c/python"),
        ("onnxruntime[config.key=a@b:c]", "python3"),
        ("me@host/x:y@z.py:Class.method", "/p@q/r.py:s"),
        ("backend=/a@b/mine.py", "python3"),
        ("command=run --as me@host:22", ""),
    ],
)
def test_where_the_interpreter_begins(product, python):
    name = f"{product}@{python}" if python else product
    assert (product_of(name), parse(name).python) == (product, python)
