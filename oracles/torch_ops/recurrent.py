"""RNN, GRU and LSTM: by torch's own cells where they can express the form, otherwise gate by gate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

from ...engine.ops.attention_core import padded
from ..lowering import lowering
from .activations import softplus, thresholded

Activation: TypeAlias = Callable[[Tensor], Tensor]
_USUAL = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


def _activation(name: str, alphas: list[float], betas: list[float]) -> Activation:
    if name in ("relu", "tanh", "sigmoid", "softsign"):
        return getattr(F, name)
    if name == "softplus":
        return softplus
    alpha = alphas.pop(0) if alphas else {"leakyrelu": 0.01, "hardsigmoid": 0.2}.get(name, 1.0)
    beta = betas.pop(0) if betas and name in ("affine", "scaledtanh", "hardsigmoid") else 0.5
    functions: dict[str, Activation] = {
        "leakyrelu": lambda x: F.leaky_relu(x, alpha),
        "elu": lambda x: F.elu(x, alpha),
        "thresholdedrelu": lambda x: thresholded(x, alpha=alpha),
        "hardsigmoid": lambda x: F.hardtanh(alpha * x + beta, 0.0, 1.0),
        "affine": lambda x: alpha * x + beta,
        "scaledtanh": lambda x: alpha * torch.tanh(beta * x),
    }
    return functions[name]


def _native_step(op: str, x: Tensor, states: list[Tensor], parameters: Sequence[Tensor]) -> list[Tensor]:
    order = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}[op]
    reordered = [each.unflatten(0, (len(order), -1))[order].flatten(0, 1) for each in parameters]
    if op == "LSTM":
        return list(torch.lstm_cell(x, states, *reordered))
    return [(torch.gru_cell if op == "GRU" else torch.rnn_tanh_cell)(x, states[0], *reordered)]


def _spelled_step(
    op: str,
    x: Tensor,
    states: list[Tensor],
    parameters: Sequence[Tensor],
    peepholes: Tensor | None,
    functions: Sequence[Activation],
    attributes: dict[str, Any],
) -> list[Tensor]:
    def activated(which: int, value: Tensor) -> Tensor:
        clip = attributes["clip"]
        return functions[which](value if clip is None else value.clamp(-clip, clip))

    weights, recurrence, input_bias, state_bias = parameters
    h = states[0]
    seen, recalled = F.linear(x, weights, input_bias), F.linear(h, recurrence, state_bias)
    gates = (seen + recalled).split(h.shape[1], 1)
    if op == "RNN":
        return [activated(0, gates[0])]
    if op == "GRU":
        update, reset, last = activated(0, gates[0]), activated(0, gates[1]), 2 * h.shape[1]
        if attributes["linear_before_reset"]:
            memory = reset * recalled[:, last:]
        else:
            memory = F.linear(reset * h, recurrence[last:], state_bias[last:])
        return [(1 - update) * activated(1, seen[:, last:] + memory) + update * h]
    c, peeps = states[1], (0, 0, 0) if peepholes is None else peepholes.chunk(3)
    admit = activated(0, gates[0] + peeps[0] * c)
    keep = 1 - admit if attributes["input_forget"] else activated(0, gates[2] + peeps[2] * c)
    c = keep * c + admit * activated(1, gates[3])
    return [activated(0, gates[1] + peeps[1] * c) * activated(2, c), c]


def recurrent(op: str, *inputs: Any, **attributes: Any) -> tuple[Tensor, ...]:
    x, weights, recurrence, bias, lengths, initial_h, initial_c, peepholes = padded(inputs, 8)
    batch_first = attributes.get("layout", 0)
    x = x.transpose(0, 1) if batch_first else x
    (steps, batch, _), (directions, rows, hidden) = x.shape, recurrence.shape
    zeros = x.new_zeros(directions, batch, hidden)
    initials = [zeros if s is None else s.transpose(0, 1) if batch_first else s for s in (initial_h, initial_c)]
    last = [state.clone() for state in initials[: 1 + (op == "LSTM")]]
    bias = x.new_zeros(directions, 2 * rows) if bias is None else bias
    lengths = torch.full((batch,), steps) if lengths is None else lengths
    names = [name.lower() for name in attributes["activations"] or _USUAL[op] * directions]
    alphas, betas = (list(attributes[f"activation_{which}"] or ()) for which in ("alpha", "beta"))
    functions = [_activation(name, alphas, betas) for name in names]
    plain = peepholes is None and attributes["clip"] is None and not attributes.get("input_forget")
    every = x.new_zeros(steps, directions, batch, hidden)
    for at in range(directions):
        own = slice(at * len(_USUAL[op]), (at + 1) * len(_USUAL[op]))
        parameters = (weights[at], recurrence[at], *bias[at].chunk(2))
        for step in range(steps)[:: -1 if at or attributes["direction"] == "reverse" else 1]:
            states = [state[at] for state in last]
            if plain and names[own] == _USUAL[op] and attributes.get("linear_before_reset", 1):
                states = _native_step(op, x[step], states, parameters)
            else:
                peeps = None if peepholes is None else peepholes[at]
                states = _spelled_step(op, x[step], states, parameters, peeps, functions[own], attributes)
            live = step < lengths
            for kept, state in zip((every[step], *last), (states[0], *states)):
                kept[at, live] = state[live]
    return (every.permute(2, 0, 1, 3), *(state.transpose(0, 1) for state in last)) if batch_first else (every, *last)


for _op in _USUAL:
    lowering(_op)(partial(recurrent, _op))
