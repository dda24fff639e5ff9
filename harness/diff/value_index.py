"""The values and nodes of the first model, found by what they hold and read, since names may differ."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...engine.ir.dtypes import Array
from ...engine.ir.graph import Node
from ...engine.trace.trace import Trace
from .distance import digest, errors, is_numeric, sample, saturated

_REACH = 256
"""How many values of one size are looked at on either side of the place that the two models have reached."""


def operands(trace: Trace, node: Node) -> list[str]:
    return [name for name in node.reads if name not in trace.constant]


class ValueIndex:
    def __init__(self, trace: Trace) -> None:
        """Indexes a trace that has been walked."""
        self.trace = trace
        made = (name for name in trace.makers if name in trace.store and name not in trace.constant)
        self.digests: dict[str, bytes] = {}
        self.by_digest: dict[bytes, str] = {}
        self._by_size: defaultdict[int, list[str]] = defaultdict(list)
        samples: defaultdict[int, list[Array]] = defaultdict(list)
        for name in (*trace.feeds, *made):
            plain = trace.store.plain(name)
            self.digests[name] = digest(plain)
            if self.by_digest.setdefault(self.digests[name], name) == name and is_numeric(plain):
                self._by_size[plain.size].append(name)
                samples[plain.size].append(sample(plain))
        self._samples = {size: np.stack(rows) for size, rows in samples.items()}
        self._readers: defaultdict[tuple[bytes | None, ...], list[Node]] = defaultdict(list)
        for node in trace.model.graph.nodes:
            self._readers[tuple(map(self.digests.get, operands(trace, node)))].append(node)

    def place(self, name: str) -> int:
        return self.trace.places[self.trace.makers[name]] if name in self.trace.makers else -1

    def readers(self, digests: Sequence[bytes | None], place: int) -> list[Node]:
        """Returns the nodes near a place that read only these values and constants."""
        nodes = self._readers.get(tuple(digests), []) if digests and all(digests) else []
        middle = bisect(nodes, place, key=self.trace.places.__getitem__)
        return nodes[max(middle - 8, 0) : middle + 8]

    def nearest(self, array: Array, place: int) -> list[str]:
        """Returns the value that looks most like this one, if any has its size."""
        names = self._by_size.get(array.size, [])
        start = max(bisect(names, place, key=self.place) - _REACH, 0)
        rows = self._samples[array.size][start : start + 2 * _REACH] if names else ()
        theirs, own = (saturated(np.asarray(each), array.dtype) for each in (rows, sample(array)))
        return [names[start + int(errors(theirs, own).argmin())]] if len(rows) else []
