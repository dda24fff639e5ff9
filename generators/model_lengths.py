"""Lengths for the input dims that nobody has fixed, such that the model is valid."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from ..engine.inference.infer import valid_nodes
from ..engine.ir.dims import names
from ..engine.ir.dtypes import FLOATS
from ..engine.ir.graph import Model, TensorType, element_type

_BATCH, _LENGTH, _PAST, _SIDE = 2, 8, 5, 64
_OTHERS = (1, 16, 32, 128, 224, 256, 512, 640, 1024, 4096, 16000)
_MOST_ROUNDS = 8


def _places(model: Model) -> Iterator[tuple[str, str, int, TensorType]]:
    """Each symbolic dim with its input, its axis and that input's type."""
    for value, declared in model.graph.inputs.items():
        tensor = element_type(declared)
        yield from ((name, value, axis, tensor) for axis, dim in enumerate(tensor.dims or ()) for name in names(dim))


def _usual(value: str, axis: int, tensor: TensorType, is_cache: bool) -> int:
    if axis == 0 and tensor.rank > 1:
        return _BATCH
    if is_cache:
        return _PAST
    return _SIDE if tensor.rank == 4 and tensor.dtype in FLOATS and not re.search("past|cache|mask", value) else _LENGTH


def _progress(model: Model, lengths: Mapping[str, int]) -> int:
    def bound(declared: TensorType) -> TensorType:
        return replace(declared, dims=tuple(lengths.get(str(dim), dim) for dim in declared.dims or ()))

    inputs = {k: bound(v) if isinstance(v, TensorType) and v.dims else v for k, v in model.graph.inputs.items()}
    return valid_nodes(replace(model, graph=replace(model.graph, inputs=inputs)))


def _changes(lengths: Mapping[str, int], free: Sequence[str], batches: set[str]) -> Iterator[dict[str, int]]:
    """The likeliest first: a sum of two others, the same as another, then other sizes."""
    for name in reversed(free):
        others = [length for other, length in lengths.items() if other != name and other not in batches]
        sums = [a + b for a, b in combinations(others, 2)]
        yield from ({name: length} for length in dict.fromkeys([*sums, *lengths.values()]) if length != lengths[name])
    for length in _OTHERS:
        yield {name: length for name in free if name not in batches}
        yield from ({name: length} for name in free)


def fitting_lengths(model: Model, fixed: Mapping[str, int], caches: Sequence[str]) -> dict[str, int]:
    """`caches` are the inputs that hold earlier tokens. Where nothing fits, the engine says why later."""
    places, lengths = list(_places(model)), dict(fixed)
    for name, value, axis, tensor in places:
        lengths.setdefault(name, _usual(value, axis, tensor, value in caches))
    batches = {name for name, _, axis, tensor in places if axis == 0 and tensor.rank > 1}
    free = [name for name in lengths if name not in fixed]
    # A mask covers the earlier tokens and the new ones. A shorter one is often valid, but senseless.
    past = [lengths[name] for name, value, _, _ in places if value in caches and name not in batches]
    new = {
        name: lengths[name]
        for name, value, _, _ in places
        if value not in caches and "mask" not in value and name not in batches
    }
    for name, value, axis, tensor in places:
        if past and new and "mask" in value and axis == tensor.rank - 1 and name in free and name not in new:
            lengths[name] = past[0] + next(iter(new.values()))
    reached = _progress(model, lengths) if free else len(model.graph.nodes)
    for _ in range(_MOST_ROUNDS):
        if reached == len(model.graph.nodes):
            break
        tried = ((lengths | change, _progress(model, lengths | change)) for change in _changes(lengths, free, batches))
        better = next((pair for pair in tried if pair[1] > reached), None)
        if not better:
            break
        lengths, reached = better
    return lengths
