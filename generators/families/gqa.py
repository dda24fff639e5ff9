"""GroupQueryAttention over several steps: a prompt, then decoding, each present cache becoming the next past."""

import numpy as np

from ...engine.evaluate import evaluate
from ...engine.example import Example, complete
from ...engine.ir.dtypes import Array
from ...engine.numerics.tensor import Tensor, Value
from ..builder import LARGEST_TENSOR
from ..contents import contents
from ..nodes import Builder
from ..ops.attention_core import count, tokens
from ..ops.group_query import OP, Layer, Step, new_layer, next_step, outputs
from ..strategies import family

# The axes that change from step to step, by input.
_SYMBOLIC = {
    **{name: {1: "sequence"} for name in ("query", "key", "value", "position_ids")},
    "attention_bias": {2: "sequence", 3: "total"},
    "past_key": {2: "past"},
    "past_value": {2: "past"},
}


def _schedule(g: Builder, plan: Layer, batch: int) -> list[Step]:
    steps = [next_step(g, plan, [0] * batch, tokens(g))]
    for _ in range(g.choice((0, 1, 1, 2, 2, 3, 4))):
        length = g.integer(2, 4) if (batch == 1 or plan.chunked) and g.chance(0.3) else 1
        steps.append(next_step(g, plan, steps[-1].after, length))
    return steps


def _as_past(g: Builder, present: Value, stale: bool) -> Array:
    """Rows that the operator leaves open hold zeros, or if `stale` what an earlier request might have left there."""
    assert isinstance(present, Tensor)
    if not stale:
        return present.plain()
    return np.where(present.radii < np.inf, present.plain(), contents(g, present.dtype, present.shape, "nonzero"))


@family("gqa", [OP], on_optimizers=0.02)
def gqa(g: Builder) -> Example:
    g.aim_at(OP)
    plan = new_layer(g, g.dtype_among(g.signature_of(OP).dtypes["T"]))
    batch = count(g)
    steps = _schedule(g, plan, batch)
    rows = max(step.total for step in steps) + g.integer(0, 3)
    capacity = plan.window + g.integer(0, 3) if plan.window else rows if g.chance() else 0
    stale, symbolic_batch = g.chance(), g.chance()

    def feeds(step: Step) -> dict[str, Array]:
        return {"query": plan.query(g, step), **plan.feeds(g, step, rows)}

    def dims(name: str, array: Array) -> list[int | str]:
        named = dict(_SYMBOLIC.get(name, {}))
        if capacity and name.startswith("past"):
            named = {}
        if symbolic_batch and name not in ("total_sequence_length", "attention_bias"):
            named[0] = "batch"
        return [named.get(axis, dim) for axis, dim in enumerate(array.shape)]

    first = feeds(steps[0]) | plan.past(g, batch, capacity)
    refs = {name: g.given(array, "input", dims(name, array)) for name, array in first.items()}
    refs |= {name: g.given(array) for name, array in plan.weights(g, rows).items()}
    _, *presents = g.add_many(OP, outputs(plan), **refs, **plan.attributes)
    example = g.finish()
    all_feeds, all_values = list(example.steps), list(example.values)
    for step in steps[1:]:
        caches = zip(("past_key", "past_value"), presents)
        changes = feeds(step) | {name: _as_past(g, all_values[-1][ref.name], stale) for name, ref in caches}
        all_feeds.append(all_feeds[0] | {refs[name].name: array for name, array in changes.items()})
        all_values.append(evaluate(example.model, all_feeds[-1], LARGEST_TENSOR))
    return complete(example.model, all_feeds, all_values)
