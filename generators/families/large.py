"""One node at a size that models use, where blocked kernels, vector tails and threads come into play."""

import numpy as np

from ...engine.example import Example, complete
from ...engine.numerics.tensor import Feeds, Tensor
from ..builder import DoesNotFit
from ..nodes import GENERATORS, Builder
from ..spelling import respelled
from ..strategies import family

_LARGEST_TENSOR = 2**21
_LONG, _MANY = 130, 2**13
_NEVER_LARGE = ("Det", "DeformConv", "SequenceEmpty", "SequenceErase", "SequenceLength", "SequenceMap")
"""The engine would take seconds, or the operator computes nothing on its tensors."""


def _ops() -> list[str]:
    return [op for op in GENERATORS.ops() if op not in _NEVER_LARGE]


def _other_floats(g: Builder, feeds: Feeds) -> Feeds:
    """The same numbers in another order, so that whatever made them valid still holds."""
    rng = g.rng()
    bulky = (name for name, feed in feeds.items() if getattr(feed, "size", 0) >= _LONG and Tensor.of(feed).is_float)
    return feeds | {name: np.roll(feeds[name], rng.integers(1, _LONG)) for name in bulky}


@family("large", _ops, share=2, on_optimizers=0.05)
def large(g: Builder) -> Example:
    g.aim_at(g.focus)
    g.max_nodes, g.largest, g.longs = 1, _LARGEST_TENSOR, g.choice((1, 1, 2))
    g.grow(g.focus)
    tensors = [value for value in g.values.values() if isinstance(value, Tensor)]
    if not any(max(each.shape, default=0) >= _LONG or each.size >= _MANY for each in tensors):
        raise DoesNotFit("nothing is large")
    example = g.finish()
    # A loaded model runs again: buffers that it kept must not leak into the second result.
    if example.steps[0] and g.chance(0.2):
        again = complete(example.model, [_other_floats(g, example.steps[0])], largest=g.largest)
        example = complete(example.model, example.steps + again.steps, example.values + again.values)
    return respelled(g, example)
