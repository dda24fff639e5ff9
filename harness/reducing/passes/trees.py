"""Edits for ensembles that list their trees' nodes in attributes, where no entry can go by itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ....engine.example import Example
from ...judging.verdicts import Judgement
from .candidates import Candidates, with_node

Place: TypeAlias = tuple[int, int]
"""The ids of a tree and of a node in it."""
_SIDES = ("nodes_truenodeids", "nodes_falsenodeids")
_MOST_BRANCHES_TRIED = 32


def smaller_forests(example: Example, _: Judgement) -> Candidates:
    """Yields fewer trees, and then trees with a child in its parent's place."""
    nodes = () if example.undefined else example.model.graph.nodes
    for node in (each for each in nodes if "nodes_treeids" in each.attributes):
        forest = _Forest(node.attributes)
        for roots, skips in forest.prunings():
            attributes = forest.pruned(roots, skips)
            # A model that never looks at its input is another case altogether.
            if attributes["nodes_modes"][0] != "LEAF":
                yield with_node(example, node, replace(node, attributes=attributes))


class _Forest:
    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes
        places = list(zip(attributes["nodes_treeids"], attributes["nodes_nodeids"]))
        self._rows = {place: row for row, place in enumerate(places)}
        self._roots = sorted(dict(reversed(places)).items(), key=self._rows.__getitem__)

    def _children(self, place: Place) -> list[Place]:
        row = self._rows[place]
        is_leaf = self._attributes["nodes_modes"][row] == "LEAF"
        return [] if is_leaf else [(place[0], self._attributes[side][row]) for side in _SIDES]

    def prunings(self) -> Iterator[tuple[Sequence[Place], dict[Place, Place]]]:
        """Yields the roots to keep, and the nodes that others stand in for."""
        roots, size = self._roots, len(self._roots) // 2
        while size:
            yield from ((roots[:at] + roots[at + size :], {}) for at in range(0, len(roots), size))
            size //= 2
        for branch in list(filter(self._children, self._rows))[:_MOST_BRANCHES_TRIED]:
            yield from ((roots, {branch: child}) for child in self._children(branch))

    def pruned(self, roots: Sequence[Place], skips: Mapping[Place, Place]) -> dict[str, Any]:
        def children(place: Place) -> list[Place]:
            return [skips.get(each, each) for each in self._children(place)]

        renumbered: dict[Place, Place] = {}
        for tree, root in enumerate(roots):
            queue = [skips.get(root, root)]
            first = len(renumbered)
            for place in (each for each in queue if each not in renumbered):
                renumbered[place] = tree, len(renumbered) - first
                queue += children(place)
        votes = "class_" if "class_treeids" in self._attributes else "target_"
        voters = list(zip(self._attributes[f"{votes}treeids"], self._attributes[f"{votes}nodeids"]))
        ballots = sorted((renumbered[place], row) for row, place in enumerate(voters) if place in renumbered)
        attributes = dict(self._attributes)
        attributes |= self._columns("nodes_", [self._rows[place] for place in renumbered])
        attributes |= self._columns(votes, [row for _, row in ballots])
        for prefix, places in (("nodes_", renumbered.values()), (votes, [place for place, _ in ballots])):
            attributes[f"{prefix}treeids"], attributes[f"{prefix}nodeids"] = zip(*places)
        pairs = ([renumbered[each][1] for each in children(place)] or [0, 0] for place in renumbered)
        return attributes | dict(zip(_SIDES, zip(*pairs)))

    def _columns(self, prefix: str, rows: list[int]) -> dict[str, Any]:
        listed = {name: each for name, each in self._attributes.items() if name.startswith(prefix) and np.size(each)}
        return {
            name: tuple(each[row] for row in rows) if isinstance(each, tuple) else np.asarray(each).ravel()[rows]
            for name, each in listed.items()
        }
