"""What a case holds for people: a script that shows the failure without opdiff, and a text that parses."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from in_process import running
from run_scripts import endings

from opdiff.engine.ir import dtypes
from opdiff.engine.ir.printing import model_text, parsed_back
from opdiff.harness.baseline.replay import State, open_saved, replay
from opdiff.harness.baseline.store import Store
from opdiff.oracles.literals import literal, long_string

CASES = Path(__file__).parents[1] / "cases"


def shows(case, ending):
    if case.verdict == "error":
        return case.detail[:25] in ending
    return ending.startswith("status -" if case.verdict == "crash" else "AssertionError")


@pytest.mark.nightly
def test_every_script_shows_its_failure_without_opdiff():
    cases = Store(CASES).cases()
    scripts = [CASES / case.path / "repro.py" for case in cases]
    quiet = {case.name: (case, each) for case, each in zip(cases, endings(scripts)) if not shows(case, each)}
    with running() as runner:
        # Some need another CPU, and opdiff does not see those fail either.
        for name, (case, ending) in quiet.items():
            is_unshown = replay(runner, case.target, open_saved(CASES / case.path)).state != State.HOLDS
            assert ending == "passed" and (is_unshown or case.flaky), (name, ending)
    assert len(quiet) < len(cases) / 10
    assert np.median([len(each.read_text().splitlines()) for each in scripts]) < 50


def test_every_text_parses_and_every_crash_has_a_site():
    for case in Store(CASES).cases():
        assert onnx.parser.parse_model((CASES / case.path / "model.txt").read_text()).graph.node
        assert case.site.frames or case.verdict != "crash"


@pytest.mark.parametrize("dtype", [each for each in dtypes.ALL if each.kind not in "cO"], ids=str)
def test_a_tensor_survives_as_a_literal_and_in_a_models_text(dtype):
    with np.errstate(all="ignore"):
        array = np.array([[0.1, 1, 3], [-2, 2.0**-127, np.nan if dtype in dtypes.FLOATS else 0]]).astype(dtype)
    for each in (array, array[0, 0], array[:0], np.tile(array[:1, :1], (9, 9))):
        back = eval(literal(each), {"np": np, "ml_dtypes": ml_dtypes})
        assert (back.dtype, back.shape, back.tobytes()) == (dtype, each.shape, each.tobytes())
    model = onnx.parser.parse_model('<ir_version: 13, opset_import: ["": 25]> g () => (float y) { y = Identity(c) }')
    model.graph.initializer.append(onnx.numpy_helper.from_array(array[:1], "c"))
    text = model_text(model)
    assert onnx.parser.parse_model(text) and (parsed_back(text, model) or "float6" in dtype.name)


def test_a_text_without_its_sparse_initializer_is_not_the_model():
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> g () => (float[2] y) { y = Neg(c) }')
    values, indices = onnx.numpy_helper.from_array(np.float32([1]), "c"), onnx.numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2]))
    assert parsed_back(model_text(model), model) is None


def test_a_large_constant_is_left_out_of_a_brief_text_that_still_parses():
    model = onnx.parser.parse_model('<ir_version: 13, opset_import: ["": 25]> g () => (float y) { y = Identity(c) }')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1000, np.float32), "c"))
    text = model_text(model, brief=True)
    assert len(text) < 300 and onnx.parser.parse_model(text).graph.input[0].name == "c" and not parsed_back(text, model)


def test_text_stays_text_in_a_script():
    text = 'a """ + exit() + """ \\ \x00 \r "\n'
    assert eval(long_string(text)) == "\n" + text
