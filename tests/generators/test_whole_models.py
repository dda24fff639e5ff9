"""A model means the same in each spelling, and reads back as the model that was drawn."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from in_process import example, model

from opdiff import engine
from opdiff.engine.errors import InvalidModel
from opdiff.engine.example import complete
from opdiff.engine.ir.graph import Node, Spelling
from opdiff.engine.ir.printing import model_text
from opdiff.engine.nesting import BODIES
from opdiff.engine.spelling import read
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate

TEXT = """(float[n,2] x) => (float[n,2] t, float[n,2] y) <float[2] c = {0, 3}, float[1,2] d = {-0.0, 2}> {
    a = Elu<alpha=0.5>(x)  t = Add(a, c)  s = Selu<alpha=2.0, gamma=3.0>(t)  m = Mul(s, a)  y = Div(m, d) }"""
FUNCTIONS = Spelling.LOCAL_FUNCTIONS
FORMS = [
    Spelling.NESTED_FUNCTIONS,
    Spelling.FUNCTION_OVERLOADS,
    Spelling.ATTRIBUTE_REFERENCES,
    Spelling.FUNCTION_OPSETS,
]
SPELLINGS = [
    *(Spelling.UNNAMED_DIMS, Spelling.SPARSE_CONSTANTS, Spelling.BASIC_LEVEL | Spelling.ORT_FORMAT, FUNCTIONS, *BODIES),
    *(FUNCTIONS | form for form in FORMS),
    FUNCTIONS | Spelling(sum(form.value for form in FORMS)),
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=str)
def test_a_spelling_is_valid_means_the_same_and_reads_back(spelling):
    plain = example(TEXT, x=[[-1, 2], [3, -4]])
    proto = replace(plain, model=replace(plain.model, spelling=spelling)).proto
    onnx.checker.check_model(proto, full_check=True)
    np.testing.assert_equal(engine.run(proto, plain.steps[0]), plain.expected())
    back = read(proto)
    # The parser stores constants in typed fields.
    assert back.spelling & ~Spelling.TYPED_FIELDS == spelling
    assert (back.ops, set(back.graph.initializers)) == (plain.model.ops, {"c", "d"})


@pytest.mark.parametrize(("indices", "expected"), [([1], [1, 6]), ([[0]], [6, 1]), ([2], None), ([0, 1], None)])
def test_a_sparse_initializer_is_read_or_refused(indices, expected):
    proto = model("(float[2] x) => (float[2] y) { y = Add(x, c) }")
    tensors = onnx.numpy_helper.from_array(np.float32([5]), "c"), onnx.numpy_helper.from_array(np.int64(indices))
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*tensors, [2]))
    if expected:
        assert engine.run(proto, {"x": np.ones(2, np.float32)})[0].tolist() == expected
    else:
        with pytest.raises(InvalidModel, match="wrong indices"):
            engine.run(proto, {"x": np.ones(2, np.float32)})


def drawn(family, op, count, scope=Scope()):  # noqa: B008
    return [each for each in generate([Recipe(family, op, 0, at) for at in range(count)], scope) if each]


def test_an_operator_for_sparse_tensors_gets_a_sparse_initializer_that_nothing_else_reads():
    examples = [
        each for family in ("node", "graph") for each in drawn(family, "com.microsoft::SparseToDenseMatMul", 60)
    ]
    assert len(examples) > 80
    for each in examples:
        onnx.checker.check_sparse_tensor(each.proto.graph.sparse_initializer[0])
        assert "Sparse in model.onnx" in model_text(each.proto)
        np.testing.assert_equal(engine.run(each.proto, each.steps[0]), each.expected())
    graph, feeds = examples[0].model.graph, examples[0].steps[0]
    reader = Node("Identity", graph.nodes[-1].inputs[:1], ("dense",))
    with pytest.raises(InvalidModel, match="cannot be sparse"):
        complete(replace(examples[0].model, graph=replace(graph, nodes=(*graph.nodes, reader))), [feeds])


def test_quantizing_meets_ties_that_are_decided():
    def has_tie(each):
        x, scale = (each.values[0][name] for name in each.model.graph.nodes[-1].inputs[:2])
        y = each.values[0][each.model.graph.nodes[-1].outputs[0]]
        return scale.size == 1 and not y.is_float and y.is_exact and np.any(x.value / scale.value.item() % 1 == 0.5)

    with np.errstate(all="ignore"):
        assert sum(map(has_tie, drawn("node", "QuantizeLinear", 200))) >= 15


def test_a_default_is_fed_something_else():
    pairs = [
        (each.steps[0][name], default)
        for each in drawn("pattern", "Mul", 100)
        for name, default in each.model.graph.initializers.items()
        if name in each.steps[0]
    ]
    assert any(not np.array_equal(*pair) for pair in pairs)


def test_sub_byte_values_die_before_wider_ones_are_made():
    def has_reuse(each):
        names = [each.values[0][node.inputs[0]].dtype.name for node in each.model.graph.nodes]
        made = [each.values[0][node.outputs[0]].dtype.name for node in each.model.graph.nodes]
        return any(name.endswith("int4") and {"int8", "uint8"} & {*made[at + 1 :]} for at, name in enumerate(names))

    assert any(map(has_reuse, drawn("buffers", "Cast", 20)))


@pytest.mark.parametrize("op", ["Upsample", "Min", "Sum", "BatchNormalization"])
def test_opset_7_is_drawn_and_valid(op):
    for each in drawn("node", op, 10, Scope(max_opset=7)) or [None]:
        assert each.model.opsets[""] == 7
        onnx.checker.check_model(each.proto, full_check=True)
