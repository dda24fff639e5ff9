"""onnxruntime's ways of running, the passes that fire, `opdiff bisect`, and folders that are hard to replay."""

import json
import sys
from dataclasses import replace
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from in_process import example, model, opdiff, refusal, running
from onnx.numpy_helper import from_array
from run_scripts import endings

from opdiff.engine.ir.graph import Spelling
from opdiff.engine.spelling import LEVELS, MODES
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.baseline import layout
from opdiff.harness.baseline.case import Case, read_case
from opdiff.harness.baseline.features import features_of
from opdiff.harness.baseline.match import Known, explains
from opdiff.harness.baseline.repro import standalone_script
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.files import write_folder
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reducing.predicate import Predicate
from opdiff.harness.reporting.reasons import reasons
from opdiff.harness.reporting.report import Report, TargetResults
from opdiff.harness.reporting.tally import Tally
from opdiff.harness.running.config import Config
from opdiff.harness.running.fuzz.batch import Batch
from opdiff.harness.running.fuzz.mutate import neighbour
from opdiff.harness.running.fuzz.scheduler import AdaptiveScheduler
from opdiff.harness.running.fuzz.search import search
from opdiff.harness.running.job import Context, Job
from opdiff.oracles import releases
from opdiff.oracles.changes import aimed_ops, changed_lines
from opdiff.oracles.targets import Target

LAYER = """(float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {1, 1}> {
    i = Identity(x)  m = MatMul(i, w)  a = Add(m, b)  y = Relu(a) }"""
NEGATION = "(float[1,2] x) => (float[1,2] y) { y = Neg(x) }"


@pytest.fixture
def runtime():
    return """
import os, time
from opdiff import engine

__version__ = os.environ.get("RELEASE", "0.5")

def for_a_while(model, feeds):
    return [y + ("0.3" <= __version__ < "0.6") for y in engine.run(model, feeds)]

def overloads(model, feeds):
    return [y + any(each.overload for each in model.functions) for y in engine.run(model, feeds)]

def hangs_without_an_overload(model, feeds):
    if not any(each.overload for each in model.functions):
        time.sleep(600 if model.functions else 0)
    return overloads(model, feeds)

def bodies(model, feeds):
    if "Relu" in str(model):
        raise ValueError("in a body, no Relu" if "Loop" in str(model) else "no Relu")
    return engine.run(model, feeds)
"""


def spelled(spelling, text=LAYER):
    plain = example(text, x=[[1, 2]])
    return replace(plain, model=replace(plain.model, spelling=spelling))


def test_onnxruntime_runs_in_each_way_and_so_does_the_script(tmp_path):
    with running() as runner:
        for form in LEVELS | MODES:
            seen = runner.run("onnxruntime-opt", spelled(form))
            assert seen.verdict == Verdict.PASS, form
            options = runner.call("onnxruntime-opt", "variant", seen.example, 0)
            assert list(options) == ["mode" if form in MODES else "graph_optimization_level"]
            script = standalone_script(runner, seen, is_flaky=False, needs_bytes=False, source="")
            (tmp_path / f"{form.name}.py").write_text(script)
        basic, full = (runner.call("onnxruntime-opt", "fired", spelled(each), 0) for each in list(LEVELS)[:2])
    assert basic["EliminateIdentity"] and basic["MatMulAddFusion"] and not basic["ConvAddFusion"]
    assert full["GemmActivationFusion"] and "GemmActivationFusion" not in basic
    assert set(endings([tmp_path / f"{form.name}.py" for form in MODES], cwd=tmp_path)) == {"passed"}


def test_a_case_keeps_only_the_structure_that_it_needs(explain):
    needed = Spelling.LOCAL_FUNCTIONS | Spelling.FUNCTION_OVERLOADS
    cause = explain("overloads", spelled(needed | Spelling.NESTED_FUNCTIONS | Spelling.BOUND_OUTPUTS, NEGATION))
    assert cause.failure.example.model.spelling == needed


def test_a_spelling_that_changes_no_byte_is_dropped(explain):
    needed = Spelling.LOCAL_FUNCTIONS | Spelling.FUNCTION_OVERLOADS
    cause = explain("overloads", spelled(needed | Spelling.TYPED_FIELDS | Spelling.OUTPUT_TWICE, NEGATION))
    assert cause.failure.example.model.spelling == needed


def test_a_structure_that_fails_around_any_node_is_not_drawn_again(explain):
    needed = Spelling.LOCAL_FUNCTIONS | Spelling.FUNCTION_OVERLOADS
    case = explain("overloads", spelled(needed, NEGATION)).case
    assert Known({"runtime": (case.accepted("known"),)}).broken_spellings == set()
    scopes = Scope(), Scope(broken=Known({"runtime": (case,)}).broken_spellings)
    recipes = [Recipe("graph", "Neg", 0, number) for number in range(150)]
    drawn = ([each.model.spelling for each in generate(recipes, scope) if each] for scope in scopes)
    assert [any(needed in each for each in spellings) for spellings in drawn] == [True, False]


def test_edits_wait_out_one_hang_only_once(explain):
    recorded, name = [], "runtime:hangs_without_an_overload"
    with Workers(timeout=1) as workers:
        runner = Runner(workers, recorded.append)
        runner.run(name, spelled(Spelling(0)))
        with patch.object(workers, "brief_timeout", lambda _: 0.1):
            predicate = Predicate(
                runner, runner.run(name, spelled(Spelling.LOCAL_FUNCTIONS | Spelling.FUNCTION_OVERLOADS))
            )
            edits = [spelled(Spelling.LOCAL_FUNCTIONS, NEGATION.replace("Neg", op)) for op in ("Neg", "Abs")]
            assert list(map(predicate.fails, edits)) == [None, None]
    assert [each.verdict for each in recorded] == [Verdict.VALUE, Verdict.TIMEOUT]


def test_an_optional_is_not_bound_to_a_buffer():
    plain = example("(float[1] x) => (optional(float[1]) y) { y = Optional(x) }", x=[1])
    bound = replace(plain, model=replace(plain.model, spelling=Spelling.BOUND_OUTPUTS))
    with running() as runner:
        assert runner.run("onnxruntime", bound).verdict == Verdict.PASS


def test_an_error_without_a_line_is_known_by_its_text_in_its_own_operator():
    def refused(op, dims, text="this is a text that is long enough to come from one place"):
        failing = example(f"(float[{dims}] x) => (float[{dims}] y) {{ y = {op}(x) }}", x=[1] * dims)
        return Observation("onnxruntime", failing, Judgement(Verdict.ERROR, text))

    def case(failure):
        return Case("case", "onnxruntime", "1", Signature.of(failure), ["Neg"]).accepted("known")

    others = refused("Neg", 1), refused("Abs", 1), refused("Neg", 1, "another text that is long enough to tell a place")
    assert [explains(case(refused("Neg", 9)), each) for each in others] == [True, False, False]
    assert not explains(case(refused("Neg", 9, "too short")), refused("Neg", 1, "too short"))


def test_an_error_that_the_bare_model_has_too_is_recorded_as_that(explain):
    with running() as runner:
        seen = runner.run("runtime:bodies", spelled(Spelling.INSIDE_LOOP))
    assert (seen.verdict, seen.judgement.detail) == (Verdict.UNSUPPORTED, "the bare model is error too")


def test_a_run_on_an_optimizer_says_which_passes_fired(tmp_path):
    flags = ["--target=onnxruntime-opt", "--only-op=Identity,Neg", "--jobs=1", "--seed=1", f"--cases={tmp_path}"]
    done = opdiff("fuzz", *flags, "--examples=30", "--out", tmp_path / "out")
    passes = json.loads((tmp_path / "out/report.json").read_text())["targets"]["onnxruntime-opt"]["passes"]
    assert passes["EliminateIdentity"] and passes["ConvBNFusion"] == 0 and "never fired: " in done.stdout
    assert "did you mean ConvBNFusion" in refusal("fuzz", *flags, "--pass=ConvBN", "--out", tmp_path / "other")


def test_neighbours_vary_the_constants_producers_and_consumers():
    centre = example(
        "(float[4] x, float[4] z) => (float[4] y) <float c = {2}> { y = Sum(x, z, c) }", x=[1] * 4, z=[2] * 4
    )
    graphs = [each.model.graph for seed in range(60) if (each := neighbour(centre, Random(seed), Scope()))]
    sums = [(graph, node) for graph in graphs for node in graph.nodes if node.op == "Sum" and len(node.inputs) == 3]
    assert any(node.inputs[1] in graph.initializers for graph, node in sums)
    assert any(node.inputs[2] in graph.inputs for graph, node in sums)
    assert any({*node.inputs} & {*other.outputs} for graph, node in sums for other in graph.nodes)
    assert any({*node.outputs} & {*other.inputs} for graph, node in sums for other in graph.nodes)


def test_one_bad_folder_costs_no_other_its_verdict(tmp_path):
    write_folder(tmp_path / "good", layout.files(example(LAYER, x=[[1, 2]])))
    write_folder(tmp_path / "bad", {"model.onnx": b"junk"})
    done = opdiff("replay", tmp_path / "bad", tmp_path / "good", "--target=shapes", "--json")
    assert done.returncode == 2 and "bad" in done.stderr and len(done.stderr.splitlines()) == 1
    assert [row["verdict"] for row in json.loads(done.stdout)] == ["pass"]


def test_bisect_records_the_first_release_and_the_fix(explain, tmp_path, monkeypatch):
    """Each release is an interpreter in which the runtime has that version. Those from 0.3 to 0.5 have the bug."""

    def installed(target, release):
        python = tmp_path / release
        python.write_text(f'#!/bin/sh\nRELEASE={release} exec {sys.executable} "$@"\n')
        python.chmod(0o755)
        return [f"{target.product}@{python}"]

    cause = explain("for_a_while", example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1]))
    write_folder(folder := tmp_path / "cases" / cause.case.name, {**cause.files, "case.json": cause.case.to_json()})
    assert "no releases that pip installs" in refusal("bisect", folder)
    monkeypatch.setattr(Target, "package", "runtime")
    monkeypatch.setattr(releases, "releases_of", lambda _: ["0.2", "0.3", "0.5", "0.6"])
    monkeypatch.setattr(releases, "installed", installed)
    last = opdiff("bisect", folder).stdout.splitlines()[-1]
    assert last == "first fails in 0.3; 0.2 passes; fixed in 0.6"
    assert reasons(read_case(folder))["Releases"] == last


RULES = """
def remove(node):
    "Names Gemm only in its docstring."
    if node.op == "Slice":
        if node.is_whole and node.is_static:
            erase(node)
    elif node.op in ("Add", "Sub", "Mul", "Div", "Pow", "Mod"):
        erase(node)

def fuse(op, x):
    return op.Conv(op.Pad(x), mode=1)
"""


@pytest.mark.parametrize(
    ("old", "new", "ops"), [(" and node.is_static", "", {"Slice"}), ("mode=1", "", {"Conv", "Pad"}), ("", "", set())]
)
def test_a_change_names_the_operators_of_its_own_rule(tmp_path, old, new, ops):
    for name, source in (("old", RULES), ("new", RULES.replace(old, new))):
        write_folder(tmp_path / name, {"rules.py": source.encode()})
    known = {"Gemm", "Slice", "Add", "Sub", "Mul", "Div", "Pow", "Mod", "Conv", "Pad"}
    assert aimed_ops(known, [], changed_lines({name: str(tmp_path / name) for name in ("new", "old")}, "old")) == ops


OPTIMIZER = """
def optimize(model):
    ops = [node.op_type for node in model.graph.node]
    if "Softplus" in ops:
        ops.clear()
    return model
"""


def test_examples_that_reach_a_changed_line_are_varied(tmp_path):
    (source := tmp_path / "optimizer.py").write_text(OPTIMIZER)
    name = f"optimizer={source}:optimize"
    recipes = [Recipe("pattern", "Softplus" if number < 4 else "Not", 0, number) for number in range(50)]

    def reaching(changes):
        job = Job(Config(targets=[name]))
        job.save = pytest.fail
        with job.workers, patch.object(Tally, "count", autospec=True) as count:
            search(Batch(Scope(max_opset=21), Context([name]), recipes, rewards={}, changes=changes), job)
        return sum("Softplus" in call.args[2].model.ops for call in count.call_args_list)

    assert reaching({str(source.resolve()): [5]}) > reaching({}) + 5


def verdict_on(target, folder, proto, **feeds):
    tensors = {f"test_data_set_0/input_{at}.pb": from_array(x, name) for at, (name, x) in enumerate(feeds.items())}
    write_folder(folder, {name: each.SerializeToString() for name, each in {"model.onnx": proto, **tensors}.items()})
    return json.loads(opdiff("replay", folder, "--target", target, "--json").stdout)[0]["verdict"]


def test_a_converter_that_drops_a_function_is_wrong(tmp_path):
    proto = spelled(Spelling.LOCAL_FUNCTIONS, NEGATION).proto
    assert verdict_on("onnx-convert", tmp_path / "case", proto, x=np.float32([[1, 2]])) == "error"


def test_an_optimizer_may_freeze_a_default_but_not_ignore_its_value(tmp_path):
    (tmp_path / "optimizers.py").write_text(
        "def freezes(model): model.graph.input.pop(); return model\n"
        "def ignores(model): model.graph.node[0].op_type = 'Identity'; model.graph.node[0].input.pop(); return model\n"
    )
    proto = model("(float[1] x, float w) => (float[1] y) <float w = {1}> { y = Mul(x, w) }")
    feeds = {"x": np.float32([3]), "w": np.array(2, np.float32)}
    for name, verdict in (("freezes", "unsupported"), ("ignores", "value")):
        assert verdict_on(f"optimizer={tmp_path}/optimizers.py:{name}", tmp_path / name, proto, **feeds) == verdict


def test_a_slow_target_gets_the_newest_of_several_examples():
    config, report = Config(time=60.0, targets=["tvm"]), Report({}, examples=100, generation_seconds=0.2)
    scheduler = AdaptiveScheduler(config, Scope())
    for seconds, is_slow in ((0.5, False), (8.0, True)):
        report.targets["tvm"] = TargetResults(seconds=seconds)
        assert (scheduler.candidates(report) > 1) == is_slow

    def features_met(candidates):
        job = Job(Config(targets=["shapes"]))
        job.save = pytest.fail
        batch = Batch(Scope(), Context(["shapes"]), recipes, candidates=candidates)
        with patch.object(Tally, "count", autospec=True) as count:
            search(batch, job)
        return len(set().union(*(features_of(call.args[2]).coarse for call in count.call_args_list)))

    recipes = [Recipe("node", "Resize", 0, number) for number in range(6)]
    assert features_met(6) > features_met(1)
