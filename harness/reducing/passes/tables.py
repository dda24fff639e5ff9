"""Edits for nodes that look their input up in a table, whose keys and values cannot change by themselves."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ....engine.example import Example
from ....engine.ir.dtypes import STRING, Array
from ....engine.ir.graph import Node
from ...judging.verdicts import Judgement
from .candidates import Candidates, leaves, with_leaf, with_node

_KEYS = ("keys_", "cats_")
_MOST_ENTRIES = 32


def plainer_tables(example: Example, _: Judgement) -> Candidates:
    """Yields a table with an entry less, and then with a plain key in the table and in the input at once."""
    arrays = leaves(example)
    for node in example.model.graph.nodes:
        names = (name for name in node.attributes if name.startswith((*_KEYS, "values_")))
        columns = {name: np.array(np.asarray(node.attributes[name]), ndmin=1) for name in names}
        if not columns or max(map(len, columns.values())) > _MOST_ENTRIES:
            continue
        for at in range(min(map(len, columns.values()))):
            yield with_node(example, node, _with(node, {name: np.delete(each, at) for name, each in columns.items()}))
        fed = arrays.get(node.inputs[0])
        for name, keys in columns.items():
            if fed is None or not name.startswith(_KEYS) or (keys.dtype.kind in "OU") != (fed.dtype == STRING):
                continue
            unused = [each for each in ("abc" if fed.dtype == STRING else (1, 2, 3)) if each not in keys.tolist()]
            for old in dict.fromkeys(keys.tolist()) if unused else ():
                candidate = with_node(example, node, _with(node, {name: _renamed(keys, old, unused[0])}))
                yield with_leaf(candidate, node.inputs[0], partial(_renamed, old=old, new=unused[0]))


def _renamed(array: Array, old: Any, new: Any) -> Array:
    return np.where(array == old, new, array).astype(array.dtype)


def _with(node: Node, columns: dict[str, Array]) -> Node:
    """Replaces attributes. Each stays a list or a tensor, as it was."""
    own = node.attributes
    changed = {name: tuple(each.tolist()) if isinstance(own[name], tuple) else each for name, each in columns.items()}
    return replace(node, attributes={**own, **changed})
