"""The command line's contract: exit statuses, one-line errors, and repeatable runs."""

import json
import shutil
import subprocess
import sys

import onnx
import pytest
from in_process import example, model, opdiff, refusal
from toy_project import BUGGY, OPDIFF, RIGHT, fuzz

from opdiff.harness.baseline import layout
from opdiff.harness.baseline.case import Case
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.store import Store
from opdiff.harness.files import write_folder
from opdiff.harness.judging.verdicts import Verdict

BACKWARD_SLICE = """(float[3] x) => (float[0] y)
    <int64[1] start = {1}, int64[1] end = {9223372036854775807}, int64[1] axis = {0}, int64[1] step = {-1}>
    { y = Slice(x, start, end, axis, step) }"""


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


@pytest.fixture
def saved(project):
    """A case of the toy runtime's, which ignores Neg."""
    signature = Signature(verdict=Verdict.VALUE, outputs=frozenset([0]), ops=frozenset(["Neg"]))
    files = layout.files(example("(float[2] x) => (float[2] y) { y = Neg(x) }", x=[1, 2]))
    (cases := project.folder / "cases").mkdir()
    return cases / Store(cases).add(Case("neg", BUGGY, "2.0", signature, ["Neg"]), files).name


def test_help_imports_no_runtime():
    code = "import sys; from opdiff.harness.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "fuzz" in loaded
    assert not {"torch", "onnxruntime", "onnx", "hypothesis"} & set(loaded)


@pytest.mark.floors
def test_replay_shows_the_model_the_values_and_the_witnesses(saved):
    result = opdiff("replay", saved)
    assert result.returncode == 1
    for text in ("y = Neg (x)", "input x = float32[2] [1., 2.]", "at [1] expected -2, got 2", "witness torch"):
        assert text in result.stdout
    assert opdiff("replay", saved, "--target", RIGHT).returncode == 0


def test_replay_takes_a_folder_without_case_json(tmp_path):
    write_folder(tmp_path / "plain", layout.files(example(BACKWARD_SLICE, x=[1, 2, 3])))
    result = opdiff("replay", tmp_path / "plain", "--target", "onnxruntime", "--target", "numpy", "--json")
    assert [row["verdict"] for row in json.loads(result.stdout)] == ["shape", "pass"]


@pytest.mark.parametrize(("stored", "verdict"), [(-1.0005, "pass"), (-1.1, "value")])
def test_replay_judges_by_stored_outputs_where_the_engine_lacks_an_operator(project, saved, stored, verdict):
    (project.folder / "negating.py").write_text("def run(model, feeds):\n    return [-feeds['x']]\n")
    onnx.save(model("(float[2] x) => (float[2] y) { y = other.Mystery(x) }"), saved / "model.onnx")
    output = onnx.helper.make_tensor("y", onnx.TensorProto.FLOAT, [2], [stored, -2])
    onnx.save_tensor(output, saved / "test_data_set_0/output_0.pb")
    (saved / "test_data_set_0/radius_0.pb").unlink()
    assert json.loads(opdiff("replay", saved, "--target", "negating:run", "--json").stdout)[0]["verdict"] == verdict


@pytest.mark.parametrize(
    "name", ["model.onnx", "case.json", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"]
)
@pytest.mark.parametrize("damage", ["empty", "truncated", "missing"])
def test_a_damaged_case_is_refused_by_name(saved, name, damage):
    data = (saved / name).read_bytes()
    (saved / name).unlink()
    if damage != "missing":
        (saved / name).write_bytes(data[: len(data) // 2 if damage == "truncated" else 0])
    assert name in refusal("accept", saved, "--reason", "why")
    if (name, damage) != ("case.json", "missing"):
        assert name in refusal("replay", saved)


def test_a_newer_case_format_is_refused(saved):
    path = saved / "case.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "format 99" in refusal("replay", saved)
    assert "format 99" in refusal("fuzz", "--target", RIGHT, "--examples", 1)


def test_accept_keeps_any_reason_and_changes_nothing_if_one_folder_is_bad(saved):
    assert "nowhere" in refusal("accept", saved, "nowhere", "--reason", "why")
    assert json.loads((saved / "case.json").read_text())["status"] == "new"
    assert opdiff("accept", saved, "--reason", 'é "quoted"\n\x1b[2J').returncode == 0
    assert json.loads((saved / "case.json").read_text())["reason"] == 'é "quoted"\n\x1b[2J'
    assert "\x1b" not in opdiff("replay", saved).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--target onnxruntme", "did you mean onnxruntime?"),
        ("--op matmull", "did you mean MatMul?"),
        ("--family rol", "did you mean roll?"),
        ("--family roll --op Div", "no model fits"),
        ("--time soon", "must be a duration"),
        ("--time 1s --examples 2", "exclude each other"),
        ("--jobs 0", "1 or more"),
        ("--resume", "needs --out"),
        ("--target absent:run", "No module named 'absent'"),
        ("--target toy_runtime:absent", "absent"),
        ("--target onnxruntime@/no/python", "/no/python"),
        ("--cases toy_runtime.py/cases", "cannot write to the folder"),
        ("--out toy_runtime.py/out", "cannot write to the folder"),
    ],
)
def test_bad_usage_is_one_line(arguments, cause):
    assert cause in refusal("fuzz", "--jobs", 1, *arguments.split())


@pytest.mark.floors
def test_a_run_that_judges_nothing_is_not_a_success(project):
    result = project.run(*fuzz(RIGHT, "MatMul", "--examples", 5))
    assert result.returncode == 2
    assert "judged nothing" in result.stderr and project.whole_report()["state"] == "finished"


def test_a_missing_triton_is_noted_by_default_and_refused_by_name(project, monkeypatch):
    (shadow := project.folder / "shadow").mkdir()
    (shadow / "sitecustomize.py").write_text("import sys\nsys.modules['triton'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(shadow), prepend=":")
    arguments = ["fuzz", "--op", "Neg", "--family", "node", "--examples", 3, "--jobs", 1, "--out", "out"]
    assert project.run(*OPDIFF, *arguments).returncode == 0
    assert "triton" not in project.report()["targets"]
    assert "pip install '.[triton]'" in project.report()["notes"][0]
    assert "pip install '.[triton]'" in refusal(*arguments, "--target", "triton")


def test_the_same_seed_gives_the_same_models_with_any_number_of_jobs(project):
    (project.folder / "recorder.py").write_text(
        "import hashlib, pathlib\n"
        "def run(model, feeds):\n"
        "    print('noise on standard output')\n"
        "    contents = [repr(feed) for feed in feeds.values()]\n"
        "    digest = hashlib.sha256(model.SerializeToString() + repr(contents).encode())\n"
        "    pathlib.Path('seen', digest.hexdigest()).touch()\n"
        "    raise NotImplementedError\n"
    )

    def models(seed, jobs):
        shutil.rmtree("seen", ignore_errors=True)
        (seen := project.folder / "seen").mkdir()
        arguments = ["--target", "recorder:run", "--examples", 150, "--seed", seed, "--jobs", jobs, "--out", "out"]
        assert "noise" not in project.run(*OPDIFF, "fuzz", *arguments).stdout
        assert project.report()["examples"] == 150
        assert {"roll", "empty", "rotary", "gqa", "intdiv", "node", "graph"} <= set(project.report()["families"])
        return {path.name for path in seen.iterdir()}

    first = models(seed=5, jobs=1)
    assert len(first) > 140
    assert models(seed=5, jobs=3) == first
    assert len(models(seed=6, jobs=1) & first) < 5


def test_off_linux_it_refuses_in_one_line(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "only on Linux" in refusal("fuzz")


def test_undefined_inputs_fault_only_a_crash(project):
    (project.folder / "dividers.py").write_text(
        "import os\n"
        "def refuses(model, feeds):\n    raise ValueError('division by zero')\n"
        "def dies(model, feeds):\n    os.abort()\n"
    )
    arguments = [
        "fuzz",
        "--undefined",
        "--family",
        "undefined",
        "--op",
        "Div",
        "--examples",
        6,
        "--jobs",
        1,
        "--out",
        "out",
    ]
    assert project.run(*OPDIFF, *arguments, "--target", "dividers:refuses").returncode == 0
    assert project.run(*OPDIFF, *arguments, "--target", "dividers:dies").returncode == 1
    for folder in project.case_folders():
        case = json.loads((folder / "case.json").read_text())
        assert (case["verdict"], case["undefined"], case["ops"]) == ("crash", True, ["Div"])
        assert opdiff("replay", folder, "--target", "dividers:refuses").returncode == 0
