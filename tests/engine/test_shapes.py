"""Shape inference as users call it: on a ModelProto, with formulas that Python can evaluate."""

import numpy as np
import onnx
import onnxruntime
import pytest

from opdiff.engine import InvalidModel, infer_shapes
from opdiff.engine.inference.shapes import analyse
from opdiff.engine.ir.dims import LONGEST_FORMULA


def parsed(text, opset=18, ir=10):
    return onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}, "my": 1]> g {text}')


def shown(text, **settings):
    return {name: str(each) for name, each in analyse(parsed(text, **settings)).values.items()}


def dims_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


HEAD = "(float[a, b] x) => (float[?, ?] y) <int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}>"
PROGRAMS = {
    "slice": "y = Slice(x, one, three, one)",
    "truncation": "s = Shape<start=1>(x) d = Sub(s, three) e = Div(d, three) y = Slice(x, e, three, one)",
    "copied zero": "s = Shape<start=1>(x) m = Neg(one) t = Concat<axis=0>(s, m) y = Reshape(x, t)",
    "broadcast": "t = Transpose(x) y = Add(x, t)",
    "uneven split": "z, y = Split<axis=1, num_outputs=2>(x)",
    "range": "s = Size(x) o = Squeeze(one) t = Squeeze(three)"
    " r = Range(o, s, t) f = Cast<to=1>(r) y = Unsqueeze(f, zero)",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_formulas_match_onnxruntime(program):
    model = parsed(f"{HEAD} {{ {PROGRAMS[program]} }}")
    dims = dims_of(infer_shapes(model).graph.output[0])
    session, runs = onnxruntime.InferenceSession(model.SerializeToString()), 0
    for a, b in ((0, 1), (1, 0), (1, 1), (2, 2), (1, 2), (3, 1), (1, 7), (2, 11)):
        try:
            [y] = session.run(None, {"x": np.zeros((a, b), np.float32)})
        except Exception:
            continue
        runs += 1
        assert [eval(str(dim), {"a": a, "b": b}) for dim in dims] == list(y.shape)
    assert runs >= 5


@pytest.mark.parametrize("name", ["batch size", "a + 1", "max", "class", "2d", "n?", "ﬁ", "批"])
def test_any_input_dim_name_gives_python(name):
    model = parsed("(float[n, batch_size, unk__0] x) => (float[?, ?, ?] y) { y = Concat<axis=0>(x, x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    graph = infer_shapes(model).graph
    binding = dict(zip(dims_of(graph.input[0]), (3, 4, 5)))
    assert [eval(dim, dict(binding)) for dim in dims_of(graph.output[0])] == [6, 4, 5]
    assert str(analyse(model, {name: 2}).values["y"]) == "float32[4, batch_size, unk__0]"


def test_a_blank_input_dim_gets_a_name():
    assert shown("(float[?, 2] x) => (float[?] y) { y = Concat<axis=0>(x, x) }") == {"y": "float32[2*x_dim0, 2]"}


def test_fresh_names_repeat_and_avoid_the_models_own():
    model = parsed("(float[unk__0] x) => (int64[1, unk__1] y) { i = NonZero(x) y = Concat<axis=1>(i, i) }")
    analysis = analyse(model)
    assert [str(each) for each in analysis.values.values()] == ["int64[1, unk__2]", "int64[1, 2*unk__2]"]
    assert set(analysis.reasons.values()) == {"NonZero node 'i': a dim depends on the data"}
    assert infer_shapes(model) == infer_shapes(model)


def test_inference_goes_on_after_an_unknown_operator():
    text = "(float[n] x) => (float[?] y) { u = my.Mystery(x) s = Shape(x) r = Reshape(u, s) y = Relu(x) }"
    assert shown(text) == {"u": "?[...]", "s": "int64[1]", "r": "?[unk__0]", "y": "float32[n]"}
    assert "my::Mystery" in analyse(parsed(text)).reasons["r"]


def test_a_partly_known_shape_keeps_its_known_dims():
    text = "(float[n] x, int64[1] k) => (float[?, ?] y) { s = Shape(x) t = Concat<axis=0>(k, s) y = Expand(x, t) }"
    assert shown(text)["y"] == "float32[unk__0, n]"


def test_an_initializer_listed_as_an_input_is_constant_only_in_old_models():
    text = "(float[6] x, int64[2] s = {2, 3}) => (float[?, ?] y) { y = Reshape(x, s) }"
    assert shown(text, opset=8, ir=3) == {"y": "float32[2, 3]"}
    assert shown(text) == {"y": "float32[unk__0, unk__1]"}
    assert "a feed may replace it" in analyse(parsed(text)).reasons["y"]


FUNCTION = '<domain: "my", opset_import: ["": 18, "my": 1]>'


def test_local_functions():
    text = f"""(float[n, 3] x) => (float[?, ?] y) {{ t = my.Twice(x) y = my.Twice<along=0>(t) }}
        {FUNCTION} Twice <along: int = 1> (a) => (b) {{ b = Concat<axis: int = @along>(a, a) }}"""
    assert shown(text) == {"t": "float32[n, 6]", "y": "float32[2*n, 6]"}


def test_nested_functions_with_subgraphs_and_returned_inputs():
    text = f"""(float[n] x, bool c) => (float[?] y) {{ y, same = my.Outer(x, c) }}
        {FUNCTION} Outer (a, c) => (b, a) {{ b = If(c) <then_branch = t () => (float[?] y) {{ y = my.Inner(a) }},
                                                        else_branch = e () => (float[?] z) {{ z = my.Inner(a) }}> }}
        {FUNCTION} Inner (a) => (b) {{ x = Neg(a) b = Concat<axis=0>(x, a) }}"""
    assert shown(text) == {"y": "float32[2*n]", "same": "float32[n]"}


def test_a_recursive_function_is_refused():
    with pytest.raises(InvalidModel):
        shown(f"(float[n] x) => (float[?] y) {{ y = my.F(x) }} {FUNCTION} F (a) => (b) {{ b = my.F(a) }}")


def test_weights_are_not_decoded():
    model = parsed("(float[n, 300] x) => (float[?, ?] y) { y = MatMul(x, w) }")
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[300, 7], raw_data=b"not floats")
    assert dims_of(infer_shapes(model).graph.output[0]) == ["n", 7]


def test_formulas_stay_short():
    steps = " ".join(
        f"s{i} = Shape(x{i}) h{i} = Mod(s{i}, k) t{i} = Slice(x{i}, h{i}, m) x{i + 1} = Concat<axis=0>(x{i}, t{i})"
        for i in range(60)
    )
    analysis = analyse(parsed(f"(float[n] x0) => (float[?] x60) <int64[1] k = {{7}}, int64[1] m = {{-2}}> {{{steps}}}"))
    assert max(len(str(each.dims[0])) for each in analysis.values.values()) <= LONGEST_FORMULA
    assert "too long" in analysis.reasons["x60"]


def test_a_length_that_needs_a_floor_simplifies_the_rest():
    text = """(float[n] x) => (float[?] y) <int64[2] p = {-2, 0}, int64[1] zero = {0}, int64[1] two = {2}>
        { y = Slice(x, zero, two) z = Pad(x, p) }"""
    assert shown(text) == {"y": "float32[2]", "z": "float32[n - 2]"}
    assert analyse(parsed(text)).floors == {"n": 2}


def test_a_branch_sets_no_floor():
    text = """(float[n] x, bool c) => (float[?] y) <int64[2] p = {-2, 0}> {
        y = If(c) <then_branch = t () => (float[?] a) { a = Pad(x, p) },
                   else_branch = e () => (float[?] b) { b = Neg(x) }> }"""
    assert analyse(parsed(text)).floors == {}


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = MatMul(x, x)", "MatMul node 'y'.*3.*2"),
        ("y = Softmax<axis=2>(x)", "axis 2 is out of range for rank 2"),
        ("y = Concat(x, x)", "attribute axis is missing"),
        ('y = Concat<axis="0">(x, x)', "axis must be of type INT"),
        ("y = Transpose<perm=[1.0, 0.0]>(x)", "perm must be of type INTS"),
        ("y = Relu<alpha=1.0>(x)", "no attribute alpha"),
        ("y = Cast<to=999>(x)", "999 is not an ONNX element type"),
        ("y = Relu(z) z = Relu(x)", "'z' is not defined"),
        ("y = Relu(x) y = Neg(x)", "'y' is already defined"),
        ("z = Relu(x)", "no node gives the output 'y'"),
    ],
)
def test_an_invalid_graph_is_named(nodes, message):
    with pytest.raises(InvalidModel, match=message):
        infer_shapes(parsed(f"(float[2, 3] x) => (float[?, ?] y) {{ {nodes} }}"))
