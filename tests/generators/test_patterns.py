from collections import Counter

import onnx
import pytest

from opdiff.engine.numerics.tensor import Maybe
from opdiff.generators.families import pattern
from opdiff.generators.patterns import deviations, redundancy
from opdiff.generators.patterns.deviations import Deviation
from opdiff.generators.patterns.idiom import Idiom, templates
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate

BY_NAME = {each.build.__name__: each for each in templates()}


def models(focuses, scope=Scope()):  # noqa: B008
    examples = generate([Recipe("pattern", focus, 0, number) for number, focus in enumerate(focuses)], scope)
    for example in examples:
        if isinstance(example, Exception):
            raise example
    return [example for example in examples if example]


@pytest.fixture
def alone(monkeypatch):
    """Makes the family write one template, without neighbours and with the given deviations."""

    def written(name, focuses, kinds):
        monkeypatch.setattr(pattern, "_entries", lambda *_: [BY_NAME[name]])
        monkeypatch.setattr(pattern, "_add_neighbour", lambda *_: [])
        monkeypatch.setattr(pattern, "_reorder", lambda _: None)
        monkeypatch.setattr(pattern, "finish", lambda g, _, outputs: g.finish(outputs))
        monkeypatch.setattr(deviations, "draw", kinds)
        return models(focuses)

    return written


@pytest.mark.parametrize("name", BY_NAME)
def test_a_template_gives_valid_models_with_each_operator_that_it_names(name, alone):
    focuses = (BY_NAME[name].ops * 4)[: max(len(BY_NAME[name].ops), 4)]
    examples = alone(name, focuses, deviations.draw)
    assert len(examples) == len(focuses)
    for example in examples:
        onnx.checker.check_model(example.proto, full_check=True)


def readers(graph):
    return Counter(name for node in graph.nodes for name in set(node.inputs))


def the(op, graph):
    return next(node for node in graph.nodes if node.op == op)


def mean_axes(example):
    node = the("ReduceMean", example.model.graph)
    return node.attributes.get("axes") or example.values[0][node.inputs[1]].value.tolist()


def operand(op, position, example):
    return example.values[0][the(op, example.model.graph).inputs[position]]


def root_of(graph):
    return the("Sqrt", graph).outputs[0]


# How each deviation shows in an RMS norm: x / sqrt(mean(x ** 2) + epsilon) * scale.
SIGNS = {
    Deviation.RANK: lambda e, g: operand("Pow", 0, e).rank not in (2, 3),
    Deviation.DTYPE: lambda e, g: operand("Pow", 0, e).dtype != "float32",
    Deviation.AXIS: lambda e, g: mean_axes(e)[-1] not in (-1, operand("Pow", 0, e).rank - 1),
    Deviation.ATTRIBUTE: lambda e, g: the("ReduceMean", g).attributes.get("keepdims") == 0,
    Deviation.CONSTANT: lambda e, g: operand("Pow", 1, e).value != 2,
    Deviation.SWAP: lambda e, g: operand("Pow", 0, e).rank == 0,
    Deviation.WIDEN: lambda e, g: operand("Pow", 1, e).rank > operand("Pow", 0, e).rank,
    Deviation.SHARED: lambda e, g: readers(g)[the("Pow", g).inputs[1]] > 1,
    Deviation.CONSUMER: lambda e, g: readers(g)[root_of(g)] > 1,
    Deviation.OUTPUT: lambda e, g: root_of(g) in g.outputs,
    Deviation.NO_OP: lambda e, g: the("Sqrt", g).inputs != the("Add", g).outputs,
    Deviation.COMPUTED: lambda e, g: the("Pow", g).inputs[1] in g.inputs,
    Deviation.STRANGER: lambda e, g: readers(g)[the("Pow", g).inputs[0]] == 1,
    Deviation.TWIN: lambda e, g: sum(node.op == "Sqrt" for node in g.nodes) == 2,
    Deviation.BORROWED: lambda e, g: the("ReduceMean", g).attributes.get("keepdims") == 0,
    Deviation.REDRAWN: lambda e, g: operand("Pow", 1, e).size > 1,
    Deviation.OPTIONAL: lambda e, g: e.model.opsets[""] >= 18 and len(the("ReduceMean", g).inputs) == 1,
    Deviation.OPAQUE: lambda e, g: any(n.op in ("Squeeze", "Reshape") and n.inputs[1] in g.inputs for n in g.nodes),
}


@pytest.mark.parametrize("kind", Deviation)
def test_a_deviation_shows_when_it_is_drawn(kind, alone):
    assert any(SIGNS[kind](each, each.model.graph) for each in alone("rms_norm", ["Pow"] * 40, lambda *_: [kind]))


def test_without_deviations_the_idiom_is_exact(alone):
    for example in alone("rms_norm", ["Pow"] * 40, lambda *_: []):
        assert [kind for kind, shows in SIGNS.items() if shows(example, example.model.graph)] == []


def test_some_idioms_write_their_default_attributes(alone):
    means = [the("ReduceMean", each.model.graph) for each in alone("rms_norm", ["Pow"] * 40, lambda *_: [])]
    assert {node.attributes.get("keepdims") for node in means} == {None, 1}


def test_no_axis_counts_from_the_back_before_opset_11():
    examples = models(["Slice", "Concat", "Split"] * 20, Scope(max_opset=9))
    named = [node.attributes for each in examples for node in each.model.graph.nodes]
    axes = [axis for each in named for axis in (each.get("axis", 0), *each.get("axes", ()))]
    assert any("starts" in each for each in named) and min(axes) == 0


def test_the_scope_holds():
    examples = models(["Add", "Transpose", "Conv"] * 15, Scope(max_nodes=4, max_opset=13, excluded=frozenset({"Mul"})))
    assert len(examples) > 30
    for example in examples:
        assert len(example.model.graph.nodes) <= 4
        assert example.model.opsets[""] <= 13
        assert "Mul" not in example.model.ops
        onnx.checker.check_model(example.proto)


def test_an_optional_input_does_not_become_a_constant(alone, monkeypatch):
    monkeypatch.setattr(redundancy, "standard_ops", lambda: ["Identity"])
    examples = alone("constant_folding", ["Add"] * 1000, lambda *_: [])
    optionals = [(each, name) for each in examples for name, value in each.values[0].items() if type(value) is Maybe]
    assert optionals
    assert not [name for each, name in optionals if name in each.model.graph.initializers]


@pytest.mark.parametrize("name", BY_NAME)
def test_an_idiom_survives_an_operand_that_raises_the_rank(alone, monkeypatch, name):
    monkeypatch.setattr(deviations, "wider", lambda _, shape: (1,) * (len(shape) + 1))
    monkeypatch.setattr(Idiom, "deviates", lambda self, kind: kind in self.kinds and self.g.chance(0.3))
    assert alone(name, [BY_NAME[name].ops[0]] * 12, lambda *_: [Deviation.WIDEN])
