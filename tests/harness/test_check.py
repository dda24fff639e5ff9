"""opdiff check, on models and inputs as users bring them."""

import pickle
import shutil
from functools import reduce

import numpy as np
import onnx
import planted_bugs
import pytest
from in_process import model, opdiff, refusal
from onnx import numpy_helper

from opdiff.harness.baseline.replay import open_saved

ON_PLANTED = ("--target", "planted_bugs:run", "--out", "out")
FUNCTION = """
    <domain: "other", opset_import: ["" : 20]>
    Project (a, b) => (c) { c = MatMul(a, b) }"""


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    shutil.copy(planted_bugs.__file__, project.folder)
    monkeypatch.chdir(project.folder)


def network(middle="h = Relu(x)"):
    """Unnamed nodes, a local function, and weights that are listed as an input."""
    proto = model(
        f"""(float[batch, 40] x, float[40, 30] w) => (float[batch, 30] y) {{
            {middle}
            p = other.Project(h, w)
            y = Tanh(p)
        }} {FUNCTION}"""
    )
    weights = np.random.default_rng(0).standard_normal((40, 30), np.float32)
    proto.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return proto


@pytest.fixture
def path(project):
    onnx.save(network(), project.folder / "net.onnx")
    return project.folder / "net.onnx"


@pytest.mark.parametrize("form", ["binary", "text", "external"])
def test_the_wrong_node_becomes_a_small_case(project, monkeypatch, form):
    name = "net.onnxtxt" if form == "text" else "net.onnx"
    onnx.save(network(), name, save_as_external_data=form == "external", location="weights")
    assert opdiff("check", name, *ON_PLANTED).returncode == 0
    monkeypatch.setenv("PLANTED", "matmul_adds_one")
    result = opdiff("check", name, "--dim", "batch=3", *ON_PLANTED)
    assert result.returncode == 1
    assert "first goes wrong at MatMul node" in result.stderr
    [saved] = map(open_saved, project.case_folders())
    assert saved.case.ops == ["MatMul"]
    assert [feed.size for feed in saved.example.steps[0].values()] == [1, 1]


def test_a_failure_that_needs_neighbours_keeps_the_fewest(project, monkeypatch):
    monkeypatch.setenv("PLANTED", "needs_two_nodes")
    onnx.save(network("r = Exp(x)\n n = Neg(r)\n h = Abs(n)"), "net.onnx")
    assert opdiff("check", "net.onnx", *ON_PLANTED).returncode == 1
    assert [open_saved(folder).case.ops for folder in project.case_folders()] == [["Neg", "Abs"]]


def test_nodes_behind_one_that_the_engine_lacks_are_still_judged(project, monkeypatch):
    monkeypatch.setenv("PLANTED", "matmul_adds_one")
    proto = network("h = com.microsoft.ScaledSiLU(x)")
    proto.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(proto, "net.onnx")
    result = opdiff("check", "net.onnx", *ON_PLANTED)
    assert "not judged: com.microsoft::ScaledSiLU node 'h'" in result.stderr
    assert [each["ops"] for each in project.report()["findings"]] == [["MatMul"]]


@pytest.mark.parametrize("source", ["x=x.npy", "x.npy", "all.npz", "x=all.npz", "x=data/input_0.pb", "data"])
def test_every_form_of_input_reaches_the_target(project, path, source):
    x = np.asfortranarray(np.arange(200, dtype=np.float32).reshape(5, 40))
    np.save("x.npy", x.astype(">f4"))
    np.savez("all.npz", x=x)
    (project.folder / "data").mkdir()
    onnx.save_tensor(numpy_helper.from_array(x), "data/input_0.pb")
    (project.folder / "spy.py").write_text(
        "import numpy as np, planted_bugs\n"
        "def run(model, feeds):\n"
        "    if 'x' in feeds:\n        np.save('seen.npy', feeds['x'])\n"
        "    return planted_bugs.real(model, feeds)\n"
    )
    assert opdiff("check", path, "--input", source, "--target", "spy:run").returncode == 0
    np.testing.assert_array_equal(np.load("seen.npy"), x)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("z", np.zeros((1, 40), np.float32), "no input 'z'"),
        ("x", np.zeros((1, 40)), "but is float64"),
        ("x", np.zeros((1, 41), np.float32), "has [1, 41]"),
        ("x", np.array([{}]), "nothing is unpickled"),
    ],
)
def test_a_wrong_input_is_refused(path, name, array, cause):
    np.save("given.npy", array)
    assert cause in refusal("check", path, "--input", f"{name}=given.npy")


def test_a_pickle_is_never_loaded(project, path):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    (project.folder / "x.npy").write_bytes(pickle.dumps(Trap()))
    assert "x.npy" in refusal("check", path, "--input", "x=x.npy")
    assert not (project.folder / "sprung").exists()


def test_an_unknown_dim_is_refused(path):
    assert "did you mean batch?" in refusal("check", path, "--dim", "batsh=2")


def test_an_lfs_pointer_is_named(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "Git LFS pointer" in refusal("check", path)


def test_an_invalid_model_is_refused_with_its_node(path):
    onnx.save(network("h = Concat<axis = 1>(x, x)"), path)
    assert "MatMul node" in refusal("check", path)


@pytest.mark.parametrize(
    ("location", "cause"), [("gone", "is missing"), ("../weights", "outside"), ("link", "outside")]
)
def test_external_data_must_lie_in_the_folder(project, location, cause):
    (project.folder / "inner").mkdir()
    onnx.save(network(), "net.onnx", save_as_external_data=True, location="weights")
    (project.folder / "inner/link").symlink_to("../weights")
    proto = onnx.load("net.onnx", load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = location
    (project.folder / "inner/net.onnx").write_bytes(proto.SerializeToString())
    assert cause in refusal("check", "inner/net.onnx")


def test_nesting_has_a_limit(path):
    body = "y0 = Identity(c)"
    for depth in range(18):
        branches = (
            f"then_branch = t () => (bool y{depth}) {{ {body} }}, else_branch = e () => (bool z) {{ z = Not(c) }}"
        )
        body = f"y{depth + 1} = If(c) <{branches}>"
    onnx.save(model(f"(bool c) => (bool y18) {{ {body} }}"), path)
    assert "deeper than the limit of 16" in refusal("check", path)


def loop(trips, step, n=""):
    body = f"b{n} (int64 i{n}, bool on{n}, float[1] a{n}) => (bool still{n}, float[1] r{n})"
    return f"Loop({trips}, go, x) <body = {body} {{ still{n} = Identity(on{n}) r{n} = {step} }}>"


LOOPING = "(float[1] x) => (float[1] y) <int64 many = {1000000000000}, int64 few = {999}, bool go = {1}> { y = %s }"
OUTER_SUM = "(float[99999, 1] a, float[1, 99999] b) => (float[99999, 99999] y) { y = Add(a, b) }"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LOOPING % loop("many", "Neg(a)"), "Loop node 'y': it runs past the limit of 20,000 turns"),
        (LOOPING % loop("few", loop("few", "Neg(a2)", 2)), "limit of 20,000 turns"),
        (
            LOOPING % reduce(lambda step, n: loop("few", step, n), range(7), "Neg(x)"),
            "loops deeper than the limit of 6",
        ),
        (OUTER_SUM, "'y' from Add has 9,999,800,001 elements, past the limit"),
    ],
    ids=["endless", "nested", "deep", "huge"],
)
def test_a_model_past_a_limit_is_refused(path, text, cause):
    onnx.save(model(text), path)
    assert cause in refusal("check", path, "--target", "toy_runtime:right")


FRAGILE = """
import os, toy_runtime
def run(model, feeds):
    ops = [node.op_type for node in model.graph.node]
    if "Mystery" in ops or len(ops) >= int(os.environ.get("TOO_MANY", 999)):
        os.abort()
    return toy_runtime._run(model, feeds, toy_runtime.KERNELS | {"Neg": lambda x: x * -1.001})
"""


def test_an_accepted_failure_switches_no_longer_window_off(project, path, monkeypatch):
    (project.folder / "fragile.py").write_text(FRAGILE)
    chain = " ".join(f"v{at + 1} = {'Abs' if at else 'Neg'}(v{at})" for at in range(12))
    onnx.save(model(f"(float[1] v0) => (float[1] v12) {{ {chain} }}"), path)
    command = ("check", path, "--target", "fragile:run", "--out", "out", "--reduce-time", "2s")
    assert opdiff(*command).returncode == 1
    assert opdiff("accept", *project.case_folders(), "--reason", "slight").returncode == 0
    assert opdiff(*command).returncode == 0
    monkeypatch.setenv("TOO_MANY", "12")
    assert opdiff(*command).returncode == 1
    assert [each["verdict"] for each in project.report()["findings"] if each["status"] == "new"] == ["crash"]


def test_a_crash_on_an_operator_that_the_engine_lacks_is_a_finding(project, path):
    (project.folder / "fragile.py").write_text(FRAGILE)
    onnx.save(model("(float[1] x) => (float[1] y) { a = Abs(x) y = other.Mystery(a) }"), path)
    command = ("check", path, "--target", "fragile:run", "--out", "out")
    assert opdiff(*command).returncode == 1 and project.causes() == [("Mystery", "crash")]
    assert opdiff("accept", *project.case_folders(), "--reason", "reported").returncode == 0
    assert opdiff(*command).returncode == 0
