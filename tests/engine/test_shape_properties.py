"""Properties of every shape rule: formulas hold in real runs, and invalid variants of valid nodes are refused."""

import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opdiff.engine import InvalidModel, UnsupportedModel, infer_shapes
from opdiff.engine.evaluate import evaluate
from opdiff.engine.example import Example, complete
from opdiff.engine.inference.infer import infer
from opdiff.engine.ir.dims import symbol
from opdiff.engine.ir.dtypes import ALL, FLOAT32, INT64
from opdiff.engine.ir.graph import Graph, Model, Node, TensorType, domain_of
from opdiff.engine.ir.proto import to_proto
from opdiff.engine.numerics.tensor import Tensor
from opdiff.engine.registry import is_anticipated
from opdiff.generators.dynamic import resized
from opdiff.generators.nodes import GENERATORS
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate

EXAMPLES = 4
LARGEST = 2**16
REFUSALS = (InvalidModel, UnsupportedModel)


def examples(op, count=EXAMPLES, family="node"):
    generated = generate([Recipe(family, op, 0, number) for number in range(count)], Scope())
    for fault in (each for each in generated if isinstance(each, Exception)):
        raise fault
    found = [example for example in generated if isinstance(example, Example)]
    assert found, f"the {family} family gave no example of {op}"
    return found


def with_graph(model, **changes):
    return replace(model, graph=replace(model.graph, **changes))


def check_formulas(model, runs):
    """Evaluates the printed dims with Python. A fresh name is bound where it first stands alone."""
    graph = infer_shapes(to_proto(model)).graph
    for values in runs:
        binding = {}
        for declared in (*graph.input, *graph.value_info, *graph.output):
            if not isinstance(value := values.get(declared.name), Tensor):
                continue
            tensor = declared.type.tensor_type
            assert onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) == value.dtype
            assert not tensor.HasField("shape") or len(tensor.shape.dim) == value.rank
            for dim, length in zip(tensor.shape.dim, value.shape):
                if dim.dim_param.isidentifier():
                    binding.setdefault(dim.dim_param, length)
                try:
                    claimed = eval(dim.dim_param or str(dim.dim_value), {"min": min, "max": max}, binding)
                except NameError as error:
                    assert error.name.startswith("unk__")
                    continue
                assert claimed == length, f"{declared.name} is {value.shape}, not {dim.dim_param} at {binding}"


def check_at_several_bindings(example, rng):
    """Names the input dims, by their length or one by one, and runs the model wherever it is valid."""
    feeds, by_length = example.steps[0], rng.random() < 0.6
    names = {
        name: [f"n{dim}" if by_length else f"{name}_{axis}" for axis, dim in enumerate(feed.shape)]
        for name, feed in feeds.items()
        if isinstance(example.model.graph.inputs[name], TensorType)
    }
    first = {dim: length for name, dims in names.items() for dim, length in zip(dims, feeds[name].shape)}
    free = [dim for dim in first if rng.random() < 0.8]
    inputs = {
        name: TensorType(feeds[name].dtype, tuple(symbol(dim) if dim in free else first[dim] for dim in dims))
        for name, dims in names.items()
    }
    model = with_graph(example.model, inputs={**example.model.graph.inputs, **inputs})
    model = with_graph(model, outputs=dict.fromkeys(model.graph.outputs, TensorType()))
    runs = [example.values[0]]
    for _ in range(6 if free else 0):
        binding = first | {dim: rng.choice((0, 1, 1, 2, 3, 8)) for dim in rng.sample(free, min(len(free), 2))}
        step = {name: resized(feeds[name], tuple(binding[dim] for dim in dims)) for name, dims in names.items()}
        with suppress(*REFUSALS):
            runs.append(evaluate(model, feeds | step, LARGEST))
    check_formulas(model, runs)
    # What an unknown operator gives has no rank, and maybe no dtype.
    for name in names:
        vague = TensorType(feeds[name].dtype if rng.random() < 0.5 else None)
        types = infer(with_graph(model, inputs={**model.graph.inputs, name: vague})).types
        for output in model.graph.outputs:
            if isinstance(value := runs[0][output], Tensor):
                assert types[output].dtype is None or types[output].dtype == value.dtype
                assert types[output].dims is None or types[output].rank == value.rank


@pytest.mark.parametrize("op", GENERATORS.ops())
def test_formulas_hold_at_several_bindings(op):
    for seed, example in enumerate(examples(op)):
        check_at_several_bindings(example, random.Random(seed))


@st.composite
def shape_programs(draw):
    """Arithmetic on the dims of x[a, b], whose results then slice, pad, reshape or size further tensors."""
    nodes, constants = [], {}

    def add(op, *inputs, **attributes):
        nodes.append(Node(op, inputs, (f"v{len(nodes)}",), attributes))
        return nodes[-1].outputs[0]

    def constant(*numbers):
        constants[name := f"c{len(constants)}"] = np.array(numbers, INT64)
        return name

    def pick(*options):
        return draw(st.sampled_from(options))

    def number(depth=2):
        kind = pick("dim", "dim", "constant", *(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Where"] * depth))
        if kind == "constant":
            return constant(pick(1, 0, 2, 3, -1, -2))
        if kind == "dim":
            return add("Gather", add("Shape", pick(*tensors)), constant(pick(0, 1)))
        if kind == "Where":
            return add("Where", add(pick("Equal", "Less"), number(0), number(0)), number(0), number(0))
        return add(kind, number(depth - 1), number(depth - 1))

    def pair():
        return add("Concat", number(1), pick(constant(-1), constant(1), number(0)), axis=0)

    steps = {
        "Slice": lambda x: add("Slice", x, number(), number(), constant(pick(0, 1)), constant(pick(1, 2, -1, -3))),
        "Pad": lambda x: add("Pad", x, add("Concat", number(1), constant(pick(0, 1, -2)), axis=0), "", constant(0)),
        "Reshape": lambda x: add("Reshape", x, pair(), allowzero=pick(0, 1)),
        "Expand": lambda x: add("Expand", x, pair()),
        "Tile": lambda x: add("Tile", x, pair()),
        "Add": lambda x: add("Add", x, pick(*tensors)),
        "Concat": lambda x: add("Concat", x, pick(*tensors), axis=pick(0, 1)),
        "Range": lambda x: add("Unsqueeze", add("Range", *(add("Squeeze", number(1)) for _ in "abc")), constant(0)),
    }
    tensors = ["x"]
    for _ in range(draw(st.integers(1, 3))):
        tensors.append(steps[pick(*steps)](tensors[-1]))
    inputs = {"x": TensorType(INT64, (symbol("a"), symbol("b")))}
    return Model(Graph(tuple(nodes), inputs, {tensors[-1]: TensorType()}, constants), {"": 18})


def check_shape_program(model):
    runs = []
    for shape in ((0, 0), (0, 2), (1, 0), (1, 1), (1, 4), (3, 1), (2, 2), (5, 3), (4, 6)):
        with suppress(*REFUSALS):
            runs.append(evaluate(model, {"x": np.zeros(shape, INT64)}, LARGEST))
    if runs:
        check_formulas(model, runs)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(shape_programs())
def test_shapes_used_as_data(model):
    check_shape_program(model)


def variant(example, rng):
    """The model and its feeds with one thing about the last node changed at random."""
    model, feeds = example.model, dict(example.steps[0])
    *others, node = model.graph.nodes
    constants, inputs = dict(model.graph.initializers), dict(model.graph.inputs)
    arrays = {name: array for name, array in (constants | feeds).items() if isinstance(array, np.ndarray)}
    kind = rng.choice(["operand"] * 4 * bool(arrays) + ["attribute"] * 3 * bool(node.attributes) + ["arity", "opset"])
    if kind == "operand":
        name, array = rng.choice(list(arrays.items()))
        longer = list(array.shape or [0])
        longer[rng.randrange(len(longer))] += 1
        shapes = [array.shape[1:], array.shape[:-1], (*array.shape, 2), longer, longer]
        options = [resized(array, tuple(shape)) for shape in shapes] + [np.ones(array.shape, rng.choice(ALL[:6]))]
        array = rng.choice(options + ([array + 3, -array - 2] if array.dtype == INT64 else []))
        (feeds if name in feeds else constants)[name] = array = np.asarray(array)
        inputs |= {name: TensorType(array.dtype, array.shape)} if name in feeds else {}
    elif kind == "attribute":
        name, value = rng.choice(list(node.attributes.items()))
        options = [None, "bogus" if isinstance(value, str) else str(value)[:3], np.ones(2, FLOAT32)]
        if isinstance(value, int):
            options += [0, -1, value + 1, value + 7, -9]
        elif isinstance(value, tuple) and value:
            options += [value[1:], value + value[:1]] + [(n, *value[1:]) for n in (0, -9, 9) if type(value[0]) is int]
        changed = {**node.attributes, name: rng.choice(options)}
        node = replace(node, attributes={name: value for name, value in changed.items() if value is not None})
    elif kind == "arity":
        blanked = ["" if rng.random() < 0.4 else name for name in node.inputs]
        changed = rng.choice([node.inputs[:-1], node.inputs + node.inputs[:1], tuple(blanked)])
        node = replace(node, inputs=changed) if rng.random() < 0.7 else replace(node, outputs=(*node.outputs, "extra"))
    else:
        model = replace(model, opsets={**model.opsets, "": rng.randrange(7, model.opsets[""] + 1)})
    return with_graph(model, nodes=(*others, node), inputs=inputs, initializers=constants), feeds


def checker_error(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        # onnx's own function body for AffineGrid gives Range vectors of one element, so the engine takes them.
        return None if "Input to 'Range' op should be scalars" in str(error) else str(error)
    return None


def check_variants(example, rng, count=8):
    """Returns how many variants were refused. The rest must be valid to onnx's checker too, where it knows them."""
    refused = 0
    # The checker finds fault with onnx's own function body for this operator, in most dtypes and opsets.
    standard = not any(domain_of(op) or op == "MeanVarianceNormalization" for op in example.model.ops)
    comparable = standard and not checker_error(example.proto)
    for _ in range(count):
        model, feeds = variant(example, rng)
        try:
            accepted = complete(model, [feeds], largest=LARGEST)
        except REFUSALS:
            refused += 1
        else:
            is_nonconforming = any(is_anticipated(node, model) for node in model.graph.nodes if not domain_of(node.op))
            assert not (error := comparable and not is_nonconforming and checker_error(accepted.proto)), (
                onnx.printer.to_text(accepted.proto) + error
            )
    return refused


@pytest.mark.parametrize("op", GENERATORS.ops())
def test_invalid_variants_are_refused(op):
    assert sum(check_variants(example, random.Random(seed)) for seed, example in enumerate(examples(op)))
