"""Moves a model's nodes into local functions, or into the body of an If, Loop or Scan. What it computes stays."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from .ir.dtypes import from_code
from .ir.functions import LOCAL_DOMAIN
from .ir.graph import Spelling
from .ir.inliner import bind
from .ir.signatures import signature

BODIES = {Spelling.INSIDE_IF: "If", Spelling.INSIDE_LOOP: "Loop", Spelling.INSIDE_SCAN: "Scan"}
_DOMAIN = "local"
_FIRST_IR_WITH = {Spelling.LOCAL_FUNCTIONS: 8, Spelling.ATTRIBUTE_REFERENCES: 9, Spelling.FUNCTION_OVERLOADS: 10}
_OWN, _INNER = "opdiff_nesting_", "_opdiff_inner"
"""These mark what was added to a model, so that it can be taken out again."""
_FIRST_OPSETS = {"Scan": 9, "Loop": 11}
"""Before these, a Scan has a batch axis and a Loop must carry a value."""


def _walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _walk(attribute.g.node)


def _reads(nodes: Iterable[NodeProto]) -> list[str]:
    return list(dict.fromkeys(name for node in _walk(nodes) for name in node.input if name))


def _opset(model: ModelProto | FunctionProto) -> int:
    return next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)


def _set_nodes(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    """Also drops the types of the values that have left the graph."""
    defined = {name for node in nodes for name in node.output}
    new = GraphProto(node=nodes, value_info=[each for each in graph.value_info if each.name in defined])
    graph.ClearField("node")
    graph.ClearField("value_info")
    graph.MergeFrom(new)


def into_functions(model: ModelProto, spelling: Spelling) -> None:
    """In place: each half of the graph becomes a local function."""
    model.opset_import.add(domain=_DOMAIN, version=1)
    model.ir_version = max(model.ir_version, *(first for form, first in _FIRST_IR_WITH.items() if form in spelling))
    nodes = list(model.graph.node)
    halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
    outputs = [each.name for each in model.graph.output]
    needs = {*outputs, *_reads(halves[1])}, set(outputs)
    calls = [_call_of(half, needed, model, spelling) for half, needed in zip(halves, needs) if half]
    if Spelling.NESTED_FUNCTIONS in spelling:
        calls = [_call_of(calls, set(outputs), model, spelling)]
    _set_nodes(model.graph, calls)


def _call_of(nodes: Sequence[NodeProto], needed: set[str], model: ModelProto, spelling: Spelling) -> NodeProto:
    """Adds a function that holds these nodes, and returns its call. All functions use the same names inside."""
    graph, number = model.graph, str(len(model.functions))
    results = [name for node in nodes for name in node.output if name]
    outer = {each.name for each in graph.input} | {each.name for each in graph.initializer}
    outer.update(name for node in graph.node for name in node.output)
    outer.update(each.values.name for each in graph.sparse_initializer)
    inputs = [name for name in _reads(nodes) if name in outer and name not in results]
    outputs = [name for name in results if name in needed] or results
    call = NodeProto(domain=_DOMAIN, op_type=f"Part{number}", input=inputs, output=outputs)
    if Spelling.FUNCTION_OVERLOADS in spelling:
        call.op_type, call.overload = "Part0", f"form{number}"
    body, names = GraphProto(node=nodes), {name: f"t{at}" for at, name in enumerate([*inputs, *results])}
    bind(body, lambda name: names.get(name, name), {})
    function = model.functions.add(domain=_DOMAIN, name=call.op_type, node=body.node, opset_import=model.opset_import)
    if call.overload:
        function.overload = call.overload
    function.input.extend(names[name] for name in inputs)
    function.output.extend(names[name] for name in outputs)
    if Spelling.ATTRIBUTE_REFERENCES in spelling:
        _refer_to_attributes(function, call)
    if Spelling.FUNCTION_OPSETS in spelling:
        _import_oldest_opset(function)
    return call


def _refer_to_attributes(function: FunctionProto, call: NodeProto) -> None:
    """Each attribute becomes one of the function. In turn, the call gives it, or it is the function's default."""
    attributes = (each for node in function.node for each in node.attribute if not each.HasField("g"))
    for at, attribute in enumerate(attributes):
        given = (function.attribute_proto if at % 2 else call.attribute).add()
        given.CopyFrom(attribute)
        given.name = f"a{at}"
        if not at % 2:
            function.attribute.append(given.name)
        attribute.CopyFrom(AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=given.name))


def _import_oldest_opset(function: FunctionProto) -> None:
    """A function may import another opset than its model, if its operators have the same versions in both."""
    found = [signature(node.op_type, _opset(function)) for node in _walk(function.node) if not node.domain]
    for imported in (each for each in function.opset_import if not each.domain and found and all(found)):
        imported.version = max(each.version for each in found if each)


def function_forms(model: ModelProto) -> dict[Spelling, object]:
    """Tells which forms of local functions a model has."""
    functions = [each for each in model.functions if each.domain != LOCAL_DOMAIN]
    keys, nodes = {(f.domain, f.name) for f in functions}, [node for f in functions for node in _walk(f.node)]
    return {
        Spelling.LOCAL_FUNCTIONS: functions,
        Spelling.NESTED_FUNCTIONS: any((node.domain, node.op_type) in keys for node in nodes),
        Spelling.FUNCTION_OVERLOADS: any(each.overload for each in functions),
        Spelling.ATTRIBUTE_REFERENCES: any(each.ref_attr_name for node in nodes for each in node.attribute),
        Spelling.FUNCTION_OPSETS: any(_opset(each) not in (0, _opset(model)) for each in functions),
    }


def into_body(model: ModelProto, op: str) -> None:
    """In place: the later half of the graph becomes a body that reads the values of the earlier half.

    A Loop or Scan runs it twice, and the second result counts. Nothing changes if the operator cannot give the outputs.
    """
    graph, opset, nodes = model.graph, _opset(model), list(model.graph.node)
    before, inside = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
    results = {name for node in inside for name in node.output}
    outputs = {each.name: each for each in graph.output if each.name in results}
    codes = [each.type.tensor_type.elem_type for each in outputs.values()]
    if not (codes and all(codes) and _gives(op, opset, codes) and _gives("Gather", opset, codes)):
        return
    # Runtimes move strings by other code, and a fault of the added Gather would be put down to the body.
    if op != "If" and TensorProto.STRING in codes:
        return
    body = GraphProto(name="body", node=inside, output=list(outputs.values()))
    bind(body, lambda name: name + _INNER if name in outputs else name, {})

    def constant(role: str, value: object) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), _OWN + role))
        return _OWN + role

    if op == "If":
        node = helper.make_node(op, [constant("cond", True)], [*outputs], _OWN + op, then_branch=body, else_branch=body)
        _set_nodes(graph, [*before, node])
        return
    stacks, last = [f"{_OWN}stack{at}" for at in range(len(outputs))], constant("last", 1)
    body.input.append(helper.make_tensor_value_info(_OWN + "turn", TensorProto.INT64, []))
    if op == "Scan":
        node = helper.make_node(op, [constant("turns", [0, 1])], stacks, _OWN + op, body=body, num_scan_inputs=1)
    else:
        going, goes_on = (helper.make_tensor_value_info(_OWN + name, TensorProto.BOOL, []) for name in ("in", "out"))
        body.input.append(going)
        body.output.insert(0, goes_on)
        body.node.append(helper.make_node("Identity", [going.name], [goes_on.name], _OWN + "again"))
        node = helper.make_node(op, [constant("turns", 2), constant("cond", True)], stacks, _OWN + op, body=body)
    picks = (helper.make_node("Gather", [stack, last], [name], f"{stack}_last") for stack, name in zip(stacks, outputs))
    _set_nodes(graph, [*before, node, *picks])


def _gives(op: str, opset: int, codes: Iterable[int]) -> bool:
    declared = signature(op, opset)
    if not declared or opset < _FIRST_OPSETS.get(op, 1):
        return False
    return all(from_code(code) in declared.dtypes[declared.output(0).type] for code in codes)


def body_forms(model: ModelProto) -> dict[Spelling, object]:
    """Tells which body `into_body` has made."""
    names = {node.name for node in model.graph.node}
    return {form: _OWN + op in names for form, op in BODIES.items()}


def out_of_body(graph: GraphProto) -> None:
    """In place: undoes `into_body`."""
    bodies = [each.g for node in graph.node if node.name.startswith(_OWN) for each in node.attribute if each.g.node]
    for body in bodies[:1]:
        bind(body, lambda name: name.removesuffix(_INNER), {})
        _set_nodes(graph, [node for node in (*graph.node, *body.node) if not node.name.startswith(_OWN)])
        for tensor in [each for each in graph.initializer if each.name.startswith(_OWN)]:
            graph.initializer.remove(tensor)
