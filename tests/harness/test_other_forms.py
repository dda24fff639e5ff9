"""An accepted bug stays known when it shows with other values or in other words, and a second bug does not."""

from dataclasses import replace
from pathlib import Path

import pytest
from in_process import Explainer, example, opdiff, running

from opdiff.engine.example import complete
from opdiff.harness.baseline.match import Located, explains
from opdiff.harness.baseline.site import Site
from opdiff.harness.baseline.store import Store
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.oracles.process import Answer

RUNTIME = """
import pathlib, zlib, numpy as np
from opdiff import engine

def by_chance(x, flags):
    return "reverse" in flags and ((x <= 0) | (x != np.rint(x))).any() and zlib.crc32(x.tobytes()) % 3 == 0

BUGS = {
    "by-chance": by_chance,
    "with-exclusive": lambda x, flags: flags == {"reverse", "exclusive"},
    "from-rank-3": lambda x, flags: "reverse" in flags and x.ndim >= 3,
    "forward": lambda x, flags: by_chance(x, {"reverse"}) and not flags,
}

def run(model, feeds):
    if len(model.graph.node) > 1 or model.graph.node[0].input[0] not in feeds:
        raise NotImplementedError
    [node], [y] = model.graph.node, engine.run(model, feeds)
    x, flags = feeds[node.input[0]], {each.name for each in node.attribute if each.i}
    strikes = any(BUGS[name](x, flags) for name in pathlib.Path("bugs").read_text().split())
    return [np.full_like(y, 777) if strikes else y]
"""


def test_a_bug_that_strikes_by_chance_is_known_with_other_values_and_hides_no_other(young):
    (young.folder / "mine.py").write_text(RUNTIME)

    def fuzz(bugs, seed, examples=50):
        Path("bugs").write_text(bugs)
        chosen = ["--only-op", "CumSum", "--family", "node", "--dtype", "float32", "--jobs", 1, "--no-witnesses"]
        folders = ["--out", "out", *(["--save-in", f"new {bugs}"] if seed > 1 else [])]
        return opdiff("fuzz", "--target", "mine:run", *chosen, *folders, "--examples", examples, "--seed", seed)

    assert fuzz("by-chance", 1, examples=12).returncode == 1
    store = Store(Path("cases"))
    for case in sorted(store.cases(), key=lambda case: sorted(case.signature.triggers[0]))[1:]:
        store.delete(case.name)
    assert opdiff("accept", *Path("cases").iterdir(), "--reason", "reported").returncode == 0
    assert fuzz("by-chance", 2).returncode == 0
    others = ("with-exclusive", "from-rank-3", "forward")
    assert [fuzz(f"by-chance {each}", 2).returncode for each in others] == [1, 1, 1]

    [case] = store.cases()
    store.edit(replace(case, signature=replace(case.signature, common=None)))
    assert fuzz("by-chance", 2).returncode == 1, "the trigger alone holds the values of one example"


NEG, ABS = (example(f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}", x=[1]) for op in ("Neg", "Abs"))
FRAMES = ("shapes.rs:7", "rules.rs:9")


@pytest.fixture
def accepted(young):
    with running() as runner:
        [unsaved] = Explainer(runner).causes("young_runtime:worse", NEG)
    return unsaved.case.accepted("reported")


def failure(model, verdict, text, frames):
    return Observation("young_runtime:worse", model, Judgement(verdict, text), Answer(frames=frames))


@pytest.mark.parametrize(
    ("model", "text", "frames", "is_known"),
    [
        (NEG, "Evaluating early\n\nCaused by:\n    0: folding\n    1: Impossible to unify Val", FRAMES, True),
        (NEG, "Translating node\n\nCaused by:\n    Impossible to unify Sym with Val", FRAMES, True),
        (NEG, "Translating node\n\nCaused by:\n    Impossible to unify Patch { other: words }", FRAMES, False),
        (NEG, "Translating node\n\nCaused by:\n    Impossible to unify { other: words }", FRAMES, True),
        (NEG, "Translating node\n\nCaused by:\n    No room for Val", FRAMES, False),
        (NEG, "Evaluating early\n\nCaused by:\n    Impossible to unify Val", ("shapes.rs:7", "other.rs:1"), False),
        (ABS, "Evaluating early\n\nCaused by:\n    Impossible to unify Val", FRAMES, False),
    ],
)
def test_an_error_is_known_by_its_innermost_cause(accepted, model, text, frames, is_known):
    first = failure(NEG, Verdict.ERROR, "Translating node\n\nCaused by:\n    Impossible to unify Val", FRAMES)
    signature = accepted.signature.of(first)
    case = replace(accepted, signature=signature, detail=first.judgement.detail, site=Site(FRAMES))
    assert explains(case, failure(model, Verdict.ERROR, text, frames)) == is_known

    # Rust names its frames only in a further run.
    first, later = failure(NEG, Verdict.ERROR, first.judgement.detail, ()), failure(model, Verdict.ERROR, text, ())
    case = replace(case, signature=signature.of(first))
    assert (explains(case, later), explains(case, later, Located(Site(frames)))) == (False, is_known)


@pytest.mark.parametrize(
    ("own", "theirs", "is_known"),
    [
        ("lib+0x10 of neg.cc", "lib+0x20 of neg.cc", True),
        ("lib+0x10 of neg.cc", "lib+0x20 of abs.cc", False),
        ("lib+0x10", "lib+0x20", False),
    ],
)
def test_a_crash_in_a_copy_of_the_same_template_is_known(accepted, own, theirs, is_known):
    crash = failure(NEG, Verdict.CRASH, "killed", ())
    case = replace(accepted, signature=accepted.signature.of(crash), site=Site((own,)))
    assert explains(case, crash, Located(Site((theirs,)))) == is_known


def test_a_case_of_an_emulated_cpu_is_accepted_without_its_path(accepted):
    name = "onnxruntime@/home/someone/envs/onnxruntime/emulated/max/python"
    failed = {"version": "1", "verdict": Verdict.ERROR, "detail": ""}
    answers = {name: failed, "onnxruntime": failed | {"verdict": Verdict.PASS}}
    case = replace(accepted, target=name, answers=answers, cpu="max").accepted("reported")
    assert (case.target, case.answers, case.cpu) == ("onnxruntime", {"onnxruntime": failed}, "max")


def test_a_missing_output_gets_a_case(young):
    (young.folder / "mine.py").write_text("def run(model, feeds): return [None]")
    ignorable = example("(int32[2] x, int64 i) => (int32[2] y) { y = CumSum<reverse = 1>(x, i) }", x=[1, 2], i=0)
    with running() as runner:
        [unsaved] = Explainer(runner).causes("mine:run", ignorable)
    assert (unsaved.case.verdict, unsaved.case.stage, unsaved.case.hint) == ("shape", "generalized", "")


def test_a_crash_in_a_pass_is_known_by_its_frames_in_any_operator(accepted):
    site = Site(FRAMES, ("Fusion",))
    case = replace(accepted, signature=accepted.signature.of(failure(NEG, Verdict.CRASH, "killed", ())), site=site)
    others = (site, replace(site, passes=("Folding",)), replace(site, frames=("other.rs:1",)))
    crash = failure(ABS, Verdict.CRASH, "killed", ())
    assert [explains(case, crash, Located(each)) for each in others] == [True, False, False]


def test_a_failure_that_needs_a_second_run_is_reduced():
    """onnxruntime writes the running statistics over its constants."""
    constants = "<float[2] c = {3, 4}, float[2] mean = {1, 2}, float[2] var = {5, 6}, float[2,2] x = {1, 2, 3, 5}>"
    nodes = "s = Identity(c) y, m, v = BatchNormalization<training_mode = 1>(x, s, b, mean, var) z = Neg(m)"
    once = example(f"(float[2] b) => (float[2,2] y, float[2] z, float[2] v) {constants} {{ {nodes} }}", b=[1, 2])
    twice = complete(once.model, [*once.steps, {"b": once.steps[0]["b"] + 1}])
    with running() as runner:
        if not runner.run("onnxruntime", twice).fails:
            pytest.skip("this release of onnxruntime leaves its constants alone")
        assert {each.case.stage for each in Explainer(runner).causes("onnxruntime", twice)} == {"generalized"}
