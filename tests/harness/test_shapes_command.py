"""opdiff shapes, from the command line's own entry point."""

import numpy as np
import onnx
import pytest
from in_process import opdiff

TEXT = """<ir_version: 10, opset_import: ["": 18, "my": 1]> g (float[n, 6] x) => (float[4] y) {
    y = Reshape(x, s) i = NonZero(y) u = my.Mystery(x) }"""


@pytest.fixture
def model():
    proto = onnx.parser.parse_model(TEXT)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1, 3]), "s"))
    return proto


@pytest.fixture
def shapes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        result = opdiff("shapes", *arguments)
        return result.returncode, result.stdout, result.stderr

    return call


def test_prints_and_writes(shapes, model):
    onnx.save(model, "m.onnx")
    status, out, _ = shapes("m.onnx", "-o", "out.onnx")
    assert status == 0
    assert "y  float32[2*n, 3]" in out
    assert "3 values: 1 known from the input dims, 1 with dims known only at run time, 1 of unknown rank" in out
    assert "the engine lacks my::Mystery" in out
    assert "output 'y' is declared float32[4]" in out
    assert onnx.load("out.onnx").graph.output[0].type.tensor_type.shape.dim[0].dim_param == "2*n"
    assert "y  float32[10, 3]" in shapes("m.onnx", "--dim", "n=5")[1]


def test_external_data_may_be_there_or_not(shapes, model, tmp_path):
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.bin", size_threshold=0)
    assert "float32[2*n, 3]" in shapes("m.onnx")[1]
    (tmp_path / "m.bin").unlink()
    status, out, _ = shapes("m.onnx", "-o", "out.onnx")
    assert status == 0
    assert "the external data of 's' is not at hand" in out


def test_names_cannot_steer_the_terminal(shapes, model):
    model.graph.node[1].output[0] = "\x1b[2J\nfake"
    onnx.save(model, "m.onnx")
    assert "\\x1b[2J\\nfake" in shapes("m.onnx")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.onnx"], "cannot read"),
        (["m.onnx", "--dim", "n"], "NAME=N"),
        (["m.onnx", "--dim", "n=-1"], "NAME=N"),
        (["m.onnx", "--dim", "k=1"], "no input has a dim 'k'; there are: n"),
        (["m.onnx", "-o", "absent/out.onnx"], "absent"),
        (["invalid.onnx"], "Reshape node 'y': shape [-1, -1] holds -1 more than once"),
        (["short.onnx"], "the data of tensor 's' is malformed"),
        (["garbled.onnx"], "UTF-8"),
    ],
)
def test_bad_input_is_one_line(shapes, model, tmp_path, arguments, message):
    onnx.save(model, "m.onnx")
    (tmp_path / "garbled.onnx").write_bytes(model.SerializeToString().replace(b"NonZero", b"Non\xffero"))
    for name, data in (("invalid", b"\xff" * 16), ("short", b"\xff" * 8)):
        model.graph.initializer[0].raw_data = data
        onnx.save(model, f"{name}.onnx")
    status, out, err = shapes(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
