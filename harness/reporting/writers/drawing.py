"""Lays a graph out from top to bottom, as boxes and curves for the page's SVG."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from ....engine.ir.graph import Graph, Node, Stored, TensorType, ValueType, bare
from ...text import one_line, value_text

MOST_NODES = 40
# In pixels, for the page's monospaced 12-pixel text.
_CHARACTER, _LINE, _PADDING, _GAP, _RISE = 7.3, 15, 7, 12, 30
_LONGEST_LINE = 34


@dataclass(eq=False)
class Box:
    kind: str
    """"input", "constant", "node" or "output"; empty for the place where an edge passes through a layer."""
    lines: list[str]
    layer: int
    sources: list["Box"] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def width(self) -> int:
        return round(max(map(len, self.lines)) * _CHARACTER) + 2 * _PADDING if self.lines else 0

    @property
    def height(self) -> int:
        return len(self.lines) * _LINE + _PADDING + 2

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    edges: list[str]
    """SVG path data."""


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
    """The number of a blank dim means nothing to a reader."""
    return re.sub(r"\?\d+", "?", str(declared))


def _node_lines(node: Node) -> list[str]:
    return [bare(node.op), *(f"{name}={_attribute(value)}" for name, value in node.attributes.items())]


def _constant_lines(name: str, stored: Stored) -> list[str]:
    declared = TensorType(stored.dtype, stored.shape)
    return [name, value_text(np.asarray(stored)) if np.prod(stored.shape) <= 4 else str(declared)]


def _connected(graph: Graph) -> list[Box]:
    """Each node one layer below its lowest source, and each operand just above its first reader."""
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


def _layers(boxes: list[Box]) -> list[list[Box]]:
    """Long edges get a place in each layer that they cross, so that none runs behind a box."""
    layers: dict[int, list[Box]] = defaultdict(list)
    for box in boxes:
        layers[box.layer].append(box)
        for at, source in enumerate(box.sources):
            for layer in range(source.layer + 1, box.layer):
                box.sources[at] = Box("", [], layer, [box.sources[at]])
                layers[layer].append(box.sources[at])
    ordered = [layers[layer] for layer in sorted(layers)]
    # From the bottom up, each layer follows the order in which the one below reads it.
    for below, above in pairwise(reversed(ordered)):
        read = [source for box in below for source in box.sources]
        above.sort(key=lambda box: fmean([at for at, each in enumerate(read) if each is box] or [len(read)]))
    return ordered


def draw(graph: Graph) -> Drawing | None:
    """None for a graph too large to take in as a picture."""
    if len(graph.nodes) > MOST_NODES:
        return None
    layers = _layers(_connected(graph))
    widths = [sum(box.width + _GAP for box in layer) - _GAP for layer in layers]
    top, edges, bottoms = 1, [], {}
    for layer, width in zip(layers, widths):
        left, height = 1 + (max(widths) - width) / 2, max(box.height for box in layer)
        for box in layer:
            box.x, box.y, bottoms[box] = left, top, top + height
            left += box.width + _GAP
            for at, source in enumerate(box.sources):
                port = box.x + box.width * (at + 1) / (len(box.sources) + 1)
                start, bend = source.y + (source.height if source.kind else 0), top - _RISE // 2
                curve = f"C{source.middle:.0f} {bend} {port:.0f} {bend} {port:.0f} {top}"
                edges.append(f"M{source.middle:.0f} {start}V{bottoms[source]}{curve}")
        top += height + _RISE
    return Drawing(max(widths) + 2, top - _RISE + 1, [box for layer in layers for box in layer if box.kind], edges)
