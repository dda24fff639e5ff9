"""RNN, GRU and LSTM."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import INT32
from ...engine.ops.recurrent import ACTIVATIONS, DEFAULT_ACTIVATIONS, DIRECTIONS, GATES
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import optional


def _activations(g: Builder, directions: int) -> dict[str, Any]:
    if not g.chance(0.4):
        return {}
    usual = DEFAULT_ACTIVATIONS[g.op] * directions
    names = [g.choice(list(ACTIVATIONS)) if g.chance() else name for name in usual]
    attributes: dict[str, Any] = {"activations": names}
    for at, which in enumerate(("alpha", "beta")):
        defaults = [ACTIVATIONS[name][1][at] for name in names if len(ACTIVATIONS[name][1]) > at]
        if None in defaults or (defaults and g.chance(0.7)):
            attributes[f"activation_{which}"] = [g.choice((1.0, 0.5, 0.25, 0.3, 1.5)) for _ in defaults]
    return attributes


@generator(*GATES)
def recurrent(g: Builder) -> None:
    def input_shape() -> tuple[int, ...]:
        return min(g.dim(), 4), min(g.dim(), 4), g.width(most=33, longest=1024)

    x = g.operand(3, 3, "moderate", shape=input_shape, fits=lambda shape: max(shape[:2]) <= 6)
    layout = g.flag() if g.has("layout") and g.chance(0.25) else None
    steps, batch = x.shape[1::-1] if layout else x.shape[:2]
    direction = g.maybe(*DIRECTIONS, "bidirectional")
    directions, hidden = len(DIRECTIONS[direction or "forward"]), g.width(zero=False, most=33, longest=256)
    rows, is_lstm = GATES[g.op] * hidden, g.op == "LSTM"

    def weights(columns: int) -> Ref:
        # Scaled as a trained layer's are, so that gates do not saturate and errors do not grow from step to step.
        values = contents(g, x.dtype, (directions, rows, columns), "unit") * 2.0 ** -(columns.bit_length() // 2)
        return g.setting(values.astype(x.dtype))

    state = (batch, directions, hidden) if layout else (directions, batch, hidden)
    shortest = 0 if g.empty else min(steps, 1)
    operands = [weights(x.shape[2]), weights(hidden)]
    operands_by_name = {
        "B": g.tensor(x.dtype, (directions, 2 * rows), "unit") if g.chance() else None,
        "sequence_lens": g.given(g.rng().integers(shortest, steps + 1, batch).astype(INT32)) if g.chance(0.4) else None,
        "initial_h": optional(g, x.dtype, state),
        "initial_c": optional(g, x.dtype, state) if is_lstm else None,
        "P": g.tensor(x.dtype, (directions, 3 * hidden), "unit") if is_lstm and g.chance(0.3) else None,
    }
    outputs = [g.chance(0.7) for _ in g.signature.outputs]
    g.emit(
        x,
        *operands,
        outputs=outputs if np.any(outputs) else 1,
        hidden_size=None if g.chance(0.03) else hidden,
        direction=direction,
        layout=layout,
        clip=g.choice((1.0, 0.5, 3.0)) if g.chance(0.2) else None,
        input_forget=g.flag() if is_lstm and g.chance(0.3) else None,
        linear_before_reset=g.flag() if g.op == "GRU" else None,
        **operands_by_name,
        **_activations(g, directions),
    )
