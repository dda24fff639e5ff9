"""RotaryEmbedding of either domain, on static dims or with a symbolic batch size and sequence length."""

from ...engine.example import Example
from ...engine.ir.dtypes import Array
from ..contents import contents
from ..nodes import Builder
from ..ops.attention_core import count, tokens
from ..ops.rotary import CONTRIB, STANDARD, input_shape, rotation, tables
from ..strategies import family


@family("rotary", [STANDARD, CONTRIB], on_optimizers=0.02)
def rotary(g: Builder) -> Example:
    g.aim_at(g.focus)
    g.empty = g.chance(0.03)
    if not g.chance(0.35):
        g.grow(g.focus)
        return g.finish()
    dtype = g.dtype_among(g.signature_of(g.focus).dtypes["T"])
    shape = input_shape(g)
    sizes = [(shape[0], shape[-2])] + [(count(g, zero=True), tokens(g, zero=True)) for _ in range(g.integer(0, 2))]
    plan = rotation(g, g.focus, shape, max(length for _, length in sizes))

    def varying(batch: int, length: int) -> dict[str, Array]:
        x = contents(g, dtype, (batch, *shape[1:-2], length, shape[-1]), "finite")
        if plan.positions == "none":
            return {"x": x, **tables(g, dtype, (batch, length, plan.pairs))}
        return {"x": x, "position_ids": plan.position_ids(g, batch, length)}

    first, *later = (varying(*size) for size in sizes)
    x = g.given(first.pop("x"), dims=("batch", *shape[1:-2], "sequence", shape[-1]))
    refs = {
        name: g.given(array, "input", ("batch", "sequence", *array.shape[2:]) if array.ndim > 1 else None)
        for name, array in first.items()
    }
    if plan.positions != "none":
        refs |= {name: g.given(array) for name, array in tables(g, dtype, (plan.rows, plan.pairs)).items()}
    g.add(g.focus, x, **refs, **plan.attributes)
    refs["x"] = x
    return g.finish(later_steps=[{refs[name].name: array for name, array in step.items()} for step in later])
