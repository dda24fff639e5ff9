"""Places the boxes of a graph in layers from top to bottom, with curves between them."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

# In pixels, for the page's monospaced 12-pixel text.
_CHARACTER, _LINE, _PADDING, _GAP, _RISE = 7.3, 15, 7, 12, 30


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


def arranged(boxes: list[Box]) -> Drawing:
    layers = _layers(boxes)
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
