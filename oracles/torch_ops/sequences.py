"""Sequences, held as lists, and optionals, held as their element or None."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..lowering import lowering

lowering("SequenceEmpty", "SequenceConstruct")(lambda *items: list(items))
lowering("SequenceLength")(lambda x: torch.tensor(len(x)))
lowering("SequenceAt")(lambda x, position: x[int(position)])
lowering("ConcatFromSequence")(lambda x, *, axis, new_axis: (torch.stack if new_axis else torch.cat)(x, axis))
lowering("Optional", "OptionalGetElement")(lambda x=None: x)
lowering("OptionalHasElement")(lambda x=None: torch.tensor(x is not None))


@lowering("SequenceInsert")
def sequence_insert(x: list[Tensor], item: Tensor, position: Tensor | None = None) -> list[Tensor]:
    result = list(x)
    result.insert(len(x) if position is None else int(position), item)
    return result


@lowering("SequenceErase")
def sequence_erase(x: list[Tensor], position: Tensor | None = None) -> list[Tensor]:
    result = list(x)
    del result[-1 if position is None else int(position)]
    return result


@lowering("SplitToSequence")
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int, keepdims: int) -> list[Tensor]:
    # torch.split makes one empty part of an empty axis.
    if not x.shape[axis]:
        return []
    if split is None and not keepdims:
        return list(x.unbind(axis))
    return list(torch.split(x, 1 if split is None else split.tolist(), axis))


@lowering("SequenceMap")
def sequence_map(*inputs: Any, body: Callable[..., list[Tensor]], output_count: int) -> tuple[list[Tensor], ...]:
    columns = [x if isinstance(x, list) else [x] * len(inputs[0]) for x in inputs]
    rows = [body(*sample) for sample in zip(*columns)]
    return tuple([row[column] for row in rows] for column in range(output_count))
