"""A model's graph as labelled boxes, for the page's SVG."""

import re
from typing import Any

import numpy as np

from ....engine.ir.graph import Graph, Node, Stored, TensorType, ValueType, bare
from ....engine.ir.layered import Box, Drawing, arranged
from ...text import one_line, value_text

MOST_NODES = 40
_LONGEST_LINE = 34


def _box(kind: str, lines: list[str], layer: int) -> Box:
    return Box(kind, [one_line(line, _LONGEST_LINE) for line in lines], layer)


def _attribute(value: Any) -> str:
    if isinstance(value, Graph):
        return "{" + ", ".join(bare(node.op) for node in value.nodes) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_attribute, value))}]"
    if hasattr(value, "dtype"):
        return value_text(np.asarray(value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _type_text(declared: ValueType) -> str:
    """Returns a type as text, without the numbers of blank dims, which mean nothing to a reader."""
    return re.sub(r"\?\d+", "?", str(declared))


def _node_lines(node: Node) -> list[str]:
    return [bare(node.op), *(f"{name}={_attribute(value)}" for name, value in node.attributes.items())]


def _constant_lines(name: str, stored: Stored) -> list[str]:
    declared = TensorType(stored.dtype, stored.shape)
    return [name, value_text(np.asarray(stored)) if np.prod(stored.shape) <= 4 else str(declared)]


def _connected(graph: Graph) -> list[Box]:
    """Puts each node one layer below its lowest source, and each operand just above its first reader."""
    made: dict[str, Box] = {}
    for name, declared in graph.inputs.items():
        made[name] = _box("input", [name, _type_text(declared)], 0)
    for name, stored in graph.initializers.items():
        made[name] = _box("constant", _constant_lines(name, stored), 0)
    operands, readers = list(made.values()), []

    def add(kind: str, lines: list[str], reads: list[str]) -> Box:
        sources = [made[name] for name in reads if name in made]
        readers.append(_box(kind, lines, 1 + max((source.layer for source in sources), default=-1)))
        readers[-1].sources = sources
        return readers[-1]

    for node in graph.nodes:
        captured = dict.fromkeys(name for subgraph in node.subgraphs for name in subgraph.captures)
        made |= dict.fromkeys(filter(None, node.outputs), add("node", _node_lines(node), [*node.inputs, *captured]))
    for name, declared in graph.outputs.items():
        add("output", [name, _type_text(declared)], [name])
    for operand in (box for box in operands + readers if not box.sources):
        operand.layer = min((reader.layer for reader in readers if operand in reader.sources), default=1) - 1
    return operands + readers


def draw(graph: Graph) -> Drawing | None:
    """Returns None for a graph too large to take in as a picture."""
    return arranged(_connected(graph)) if len(graph.nodes) <= MOST_NODES else None
