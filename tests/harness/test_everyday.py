"""Which forms real models have, and which known bugs a user's model can meet."""

import json
from dataclasses import replace

import onnx
import pytest
from everyday_forms import counted
from in_process import example, model, opdiff, refusal

from opdiff.harness.baseline.case import Case, Status
from opdiff.harness.baseline.everyday import usage
from opdiff.harness.baseline.feature import Feature
from opdiff.harness.baseline.features import features_of
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.store import Store
from opdiff.harness.judging.verdicts import Verdict
from opdiff.harness.reporting.bugs import group

POOL = "(float[1, 1, 3, 3] x) => (float y) {{ y = MaxPool<kernel_shape = [2, 2], {}>(x) }}"
IMAGE = [[[[1] * 3] * 3]]


def signature(text, **feeds):
    found = features_of(example(text, **feeds))
    return Signature(verdict=Verdict.VALUE, ops=found.ops, triggers=(found.trigger,), choices=found.choices)


def unary(op, value, dtype="float"):
    return signature(f"({dtype}[1] x) => ({dtype} y) {{ y = {op}(x) }}", x=[value])


def test_settings_dtypes_and_neighbours_decide_what_is_everyday():
    strided = usage(signature(POOL.format("strides = [2, 2]"), x=IMAGE))
    dilated = usage(signature(POOL.format("dilations = [2, 2]"), x=IMAGE))
    assert strided.models > 5 and strided.source and not dilated.source
    assert (dilated.models, dilated.with_operators) == (0, strided.with_operators)
    assert usage(unary("Erf", 1, "float16")).models and not usage(unary("Erf", 1, "double")).models
    pair = "(float[1] x) => (float y) {{ t = {}(x)  y = Erf(t) }}"
    assert usage(signature(pair.replace("(x)", "(x, x)").format("Div"), x=[1])).models
    assert not usage(signature(pair.format("Tanh"), x=[1])).models


def test_odd_values_are_rare_but_in_a_mask():
    assert usage(unary("Tanh", -0.5)).models and not usage(unary("Tanh", float("nan"))).models
    assert usage(unary("Softmax", -3.4e38)).models and not usage(unary("Tanh", -3.4e38)).models
    mask = frozenset(Feature("Attention", "attn_mask", name) for name in ("given", "extreme", "negative"))
    assert usage(Signature(verdict=Verdict.VALUE, ops=frozenset(["Attention"]), triggers=(mask,))).models
    assert not usage(signature("(float[0] x) => (float y) { y = Tanh(x) }", x=[])).models


def test_the_commoner_bug_comes_first():
    forms = {"a": unary("Tanh", float("nan")), "b": unary("Softplus", 1), "c": unary("Relu", 1)}
    cases = [Case(name, "onnxruntime", "1", form, [*form.ops]) for name, form in forms.items()]
    assert [bug.lead.name for bug in group(cases)] == ["c", "b", "a"]


def test_the_table_says_which_file_has_a_form(tmp_path):
    onnx.save(model("(float[n] x) => (float[n] y) { t = Relu(x)  y = Erf(t) }"), tmp_path / "a.onnx")
    onnx.save(model("(float16[n] x) => (float16[n] y) { y = Erf(x) }"), tmp_path / "b.onnx")
    erf = counted(sorted(tmp_path.iterdir()))["operators"]["Erf"]
    assert erf["producers"] == {"input Relu": "1"} and [row[0] for row in erf["nodes"]] == ["1", "2"]


@pytest.fixture
def listed(tmp_path, monkeypatch):
    """Returns the names that `list` gives of a few saved cases, with their nodes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own").mkdir()
    forms = {
        "strided": signature(POOL.format("strides = [2, 2]"), x=IMAGE),
        "nan": unary("Tanh", float("nan")),
        "double": unary("Relu", 1, "double"),
        "pair": signature("(float[1] x) => (float y) { t = Relu(x)  y = Erf(t) }", x=[1]),
        "empty": signature("(float[0] x) => (float y) { y = Erf(x) }", x=[]),
    }
    for name, form in forms.items():
        case = Case(name, "tract" if name == "nan" else "onnxruntime", "1", form, sorted(form.ops))
        Store(tmp_path / "own").add(replace(case, status=Status.ACCEPTED), {})

    def names(*arguments):
        bugs = json.loads(opdiff("list", "--cases", "own", "--json", *arguments).stdout)
        return {bug["cases"][0].removeprefix("own/"): bug.get("nodes") for bug in bugs}

    return names


def test_list_chooses_by_target_and_operator(listed):
    assert set(listed("--target", "tract")) == {"nan"} and len(listed("--target", "onnxruntime-opt")) == 4
    assert set(listed("--op", "Relu")) == {"double", "pair"}
    assert "Relu" in refusal("list", "--cases", "own", "--op", "Relo")
    assert "tract" in refusal("list", "--cases", "own", "--target", "trakt")


def test_list_names_the_nodes_that_can_meet_a_bug(listed):
    body = "{ a = Relu(x)  b = Erf(a)  c = Tanh(b)  d = Relu(c)  e = MaxPool<kernel_shape = [2, 2]>(d)  y = Erf(e) }"
    onnx.save(model(f"(float[1, 3, 64, 64] x) => (float y) {body}"), "fixed.onnx")
    assert listed("--like", "fixed.onnx") == {"nan": ["c"], "pair": ["a", "b"]}
    onnx.save(model(f"(float[n, 3, 64, 64] x) => (float y) {body.replace('<', '<strides = [2, 2], ')}"), "free.onnx")
    assert (listed("--like", "free.onnx")["strided"], listed("--like", "free.onnx")["empty"]) == (["e"], ["b", "y"])
    assert "missing.onnx" in refusal("list", "--like", "missing.onnx")


def test_a_model_is_held_against_the_shipped_bugs_without_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = 'auto_pad = "SAME_UPPER", dilations = [2, 2], strides = [1, 1]'
    onnx.save(model(POOL.format(settings).replace("3, 3", "8, 8")), "m.onnx")
    said = opdiff("list", "--like", "m.onnx", "--target", "onnxruntime").stdout
    assert "onnxruntime-maxpool-" in said and "nodes: y" in said and "auto_pad = SAME" in said
