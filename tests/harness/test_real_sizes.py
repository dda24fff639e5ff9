"""A failure that needs a size, a spelling or threads becomes a case that says so."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from in_process import example

from opdiff.engine.example import Example
from opdiff.engine.ir.graph import Spelling
from opdiff.harness.baseline.feature import Feature
from opdiff.harness.files import write_folder
from opdiff.harness.reporting.reasons import reasons
from opdiff.harness.reporting.tally import Tally
from opdiff.harness.triage.causes import Match

RUNTIME = """
import itertools
import numpy as np
from opdiff import engine

calls = itertools.count(1)

def spoiling(is_wrong):
    return lambda model, feeds: [y * (1 + bool(is_wrong(model, feeds))) for y in engine.run(model, feeds)]

def first(feeds):
    return next(iter(feeds.values()))

def is_product(model):
    return model.graph.node[0].op_type == "MatMul"

blocked = spoiling(lambda model, feeds: is_product(model) and first(feeds).shape[-1] > 256)
typed = spoiling(lambda model, feeds: is_product(model) and any(each.float_data for each in model.graph.initializer))
racing = spoiling(lambda model, feeds: is_product(model) and first(feeds).size >= 3000 and next(calls) % 3)

def garbage(model, feeds):
    is_relu = model.graph.node[0].op_type == "Relu"
    return [np.where(is_relu & (y != y), y.dtype.type(-123), y) for y in engine.run(model, feeds)]
"""


@pytest.fixture
def runtime():
    return RUNTIME


def product(rows, inner):
    text = f"(float[{rows}, {inner}] a, float[{inner}, 2] b) => (float y) {{ y = MatMul(a, b) }}"
    return example(text, a=np.ones((rows, inner)), b=np.ones((inner, 2)))


def test_the_threshold_is_found_and_named(explain):
    case = explain("blocked", product(3, 4097)).case
    assert (case.threshold, dict(reasons(case))["Length"]) == (257, "from 257; 256 passes")
    assert isinstance(explain("blocked", product(2, 768)), Match)


def test_a_race_is_a_case_with_its_rate(explain):
    case = explain("racing", product(1, 4097)).case
    assert case.flaky and case.recurs and case.rate == pytest.approx(2 / 3, abs=0.05)


def test_a_case_keeps_only_the_spelling_that_it_needs(explain):
    plain = example("(float[1] a) => (float y) <float[1] w = {2}> { y = MatMul(a, w) }", a=[1])
    graph = replace(plain.model.graph, initializers={"w": np.float32([2])})
    spelled = replace(plain.model, graph=graph, spelling=Spelling.TYPED_FIELDS | Spelling.INITIALIZERS_AS_INPUTS)
    [trigger, *_] = explain("typed", Example(spelled, plain.steps)).case.signature.triggers
    assert trigger == {Feature(name="model", value="typed fields"), Feature("MatMul", "B", "constant")}


def test_the_script_shows_an_answer_that_is_outside_its_set(explain, project):
    finding = explain("garbage", example("(float[1] x) => (float[1] y) { y = Relu(x) }", x=[np.nan]))
    write_folder(project.folder / "case", finding.files)
    shown = project.run(sys.executable, "case/repro.py")
    assert (shown.returncode, "-123" in shown.stderr, "nan or 0" in finding.case.detail) == (1, True, True)


def test_the_share_that_is_judged_is_counted():
    tally = Tally()
    tally.count_judged(example("(int8[3] x) => (int8[3] y) { y = Add(x, x) }", x=[1, 2, 127]))
    tally.count_judged(example("(float[2] x) => (float[2] y) { y = Relu(x) }", x=[1, np.nan]))
    assert (tally.judged, tally.elements) == ({"Add": 2, "Relu": 2}, {"Add": 3, "Relu": 2})
