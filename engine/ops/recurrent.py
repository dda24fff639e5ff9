"""RNN, GRU and LSTM."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_rank, check_shape
from ..ir.dims import Shape
from ..ir.dtypes import Array, precision
from ..numerics import bounds
from ..numerics.tensor import Tensor, concatenate, stack
from ..registry import operator
from .attention_core import check_positive, padded

Activation: TypeAlias = Callable[[Tensor], Tensor]
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULT_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
"""For each direction of a layer, whether it runs backward."""


def _affine(x: Tensor, alpha: float, beta: float) -> Tensor:
    return bounds.add(bounds.mul(x, alpha), beta)


def _thresholded(x: Tensor, alpha: float) -> Tensor:
    # At the threshold itself, the description here and that of the operator ThresholdedRelu disagree.
    doubtful = np.abs(x.value - alpha) <= x.radii + bounds.scalar(alpha, x.dtype).radii
    kept = bounds.where(x.value >= alpha, x, 0.0)
    return Tensor(kept.value, x.dtype, np.where(doubtful, np.abs(x.value) + x.radii, kept.radii))


def _softplus(x: Tensor) -> Tensor:
    overflows = x.value + x.radii > np.log(precision(x.dtype).largest)
    return bounds.pointwise(lambda v: np.logaddexp(v, 0.0), x, floor=4.0).opened(overflows)


def _split_at_zero(x: Tensor, negative: Callable[[Array], Array], alpha: float, floor: float = 0.0) -> Tensor:
    alpha_error = bounds.scalar(alpha, x.dtype).radii * np.abs(negative(np.minimum(x.value, 0.0)))
    result = bounds.pointwise(lambda v: np.where(v >= 0, v, alpha * negative(v)), x, floor=floor, turns=[0.0])
    return Tensor(result.value, x.dtype, result.radii + alpha_error)


ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float | None, ...]]] = {
    "Tanh": (bounds.tanh, ()),
    "Sigmoid": (bounds.sigmoid, ()),
    "Relu": (lambda x: bounds.maximum(x, 0.0), ()),
    "Softsign": (partial(bounds.pointwise, lambda v: v / (1 + np.abs(v))), ()),
    "Softplus": (_softplus, ()),
    "LeakyRelu": (lambda x, alpha: _split_at_zero(x, np.positive, alpha), (0.01,)),
    "Elu": (lambda x, alpha: _split_at_zero(x, np.expm1, alpha, 4 * abs(alpha)), (1.0,)),
    "ThresholdedRelu": (_thresholded, (1.0,)),
    "HardSigmoid": (lambda x, a, b: bounds.minimum(bounds.maximum(_affine(x, a, b), 0.0), 1.0), (0.2, 0.5)),
    "Affine": (_affine, (None, None)),
    "ScaledTanh": (lambda x, a, b: bounds.mul(bounds.tanh(bounds.mul(x, b)), a), (None, None)),
}
"""Each with the defaults of its alpha and beta, as far as it takes them. None where no ONNX operator supplies one."""


def activation_names(op: str, attributes: dict[str, Any]) -> list[str]:
    directions = len(DIRECTIONS[attributes["direction"]])
    names = [*(attributes["activations"] or DEFAULT_ACTIVATIONS[op] * directions)]
    # The schema's default for RNN names two functions, whatever the direction.
    names = names[:directions] if op == "RNN" and names == ["Tanh", "Tanh"] else names
    needed = len(DEFAULT_ACTIVATIONS[op]) * directions
    require(len(names) == needed, f"there are {len(names)} activations, but {needed} are needed")
    spellings = {name.lower(): name for name in ACTIVATIONS}
    for name in names:
        require(name.lower() in spellings, f"{name!r} is not an activation")
    return [spellings[name.lower()] for name in names]


def _activations(op: str, attributes: dict[str, Any]) -> list[Activation]:
    names = activation_names(op, attributes)
    supplies = [list(attributes[f"activation_{which}"] or ()) for which in ("alpha", "beta")]
    functions: list[Activation] = []
    for function, defaults in map(ACTIVATIONS.__getitem__, names):
        numbers = [supply.pop(0) if supply else default for supply, default in zip(supplies, defaults)]
        if None in numbers:
            raise Undefined("Affine and ScaledTanh have no default for alpha or beta")
        functions.append(partial(lambda apply, given, x: apply(x, *given), function, numbers))
    if any(supplies) and any(ACTIVATIONS[name][1] for name in names):
        raise Undefined("there are more alphas or betas than the activations consume, so which is whose is open")
    return functions


def recurrent_shape(op: str, *inputs: Any, output_names: tuple[str, ...], **attributes: Any) -> list[Shape]:
    x, weights, recurrence, bias, lengths, initial_h, initial_c, peepholes = padded(inputs, 8)
    direction, clip, batch_first = attributes["direction"], attributes["clip"], attributes.get("layout", 0)
    require(direction in DIRECTIONS, f"direction is {direction!r}, but must be one of {tuple(DIRECTIONS)}")
    require(clip is None or clip > 0, f"clip is {clip}, but must be positive")
    require(any(output_names), "the node has no output")
    check_flags(layout=batch_first, input_forget=attributes.get("input_forget"))
    activation_names(op, attributes)
    check_rank(x, [3], "X")
    check_rank(recurrence, [3], "R")
    steps, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    directions, hidden = len(DIRECTIONS[direction]), recurrence.shape[2]
    if attributes["hidden_size"] is not None:
        hidden = agree(attributes["hidden_size"], hidden, "hidden_size against the last dim of R")
    check_positive(hidden, "the hidden size")
    check_shape(weights, (directions, GATES[op] * hidden, x.shape[2]), "W")
    check_shape(recurrence, (directions, GATES[op] * hidden, hidden), "R")
    check_shape(bias, (directions, 2 * GATES[op] * hidden), "B")
    check_shape(peepholes, (directions, 3 * hidden), "P")
    check_shape(lengths, (batch,), "sequence_lens")
    state = (batch, directions, hidden) if batch_first else (directions, batch, hidden)
    check_shape(initial_h, state, "initial_h")
    check_shape(initial_c, state, "initial_c")
    return [(batch, steps, directions, hidden) if batch_first else (steps, *state), state, state]


def _affine_map(operands: Sequence[Tensor], weights: Tensor) -> Tensor:
    """The operands' products and biases, summed in any order. In `weights`, a bias is the column after its matrix."""
    ones = Tensor(np.ones((len(operands[0].value), 1)), weights.dtype)
    joined = concatenate([part for operand in operands for part in (operand, ones)], 1)
    result = bounds.matmul(joined, weights.swapaxes(0, 1))
    if weights.dtype.itemsize > 2:
        return result
    # A narrow type may round the products and the partial sums.
    size = np.abs(joined.value) @ np.abs(weights.value).T
    return Tensor(result.value, result.dtype, result.radii + 1.5 * bounds.rounded(size, 0.0, result.dtype).radii)


class _Cell:
    """One direction's weights. A step takes the input and the states, and returns the next states."""

    def __init__(self, operands: Sequence[Any], functions: Sequence[Activation], attributes: dict[str, Any]) -> None:
        weights, recurrence, bias, self.peepholes = operands
        rows, self.hidden = recurrence.shape
        bias = bias or Tensor(np.zeros(2 * rows), weights.dtype)
        self.weights = concatenate([weights, bias[:rows, None], recurrence, bias[rows:, None]], 1)
        self.functions, self.attributes = functions, attributes

    def _clipped(self, x: Tensor) -> Tensor:
        clip = self.attributes["clip"]
        return x if clip is None else bounds.minimum(bounds.maximum(x, -clip), clip)

    def _activated(self, which: int, x: Tensor) -> Tensor:
        return self.functions[which](self._clipped(x.opened(~np.isfinite(x.value))))

    def rnn(self, x: Tensor, h: Tensor) -> list[Tensor]:
        return [self._activated(0, _affine_map([x, h], self.weights))]

    def gru(self, x: Tensor, h: Tensor) -> list[Tensor]:
        gates = self._activated(0, _affine_map([x, h], self.weights[: 2 * self.hidden]))
        update, reset, last = gates[:, : self.hidden], gates[:, self.hidden :], self.weights[2 * self.hidden :]
        if self.attributes["linear_before_reset"]:
            cut = x.shape[1] + 1
            candidate = bounds.add(_affine_map([x], last[:, :cut]), bounds.mul(reset, _affine_map([h], last[:, cut:])))
        else:
            candidate = _affine_map([x, bounds.mul(reset, h)], last)
        return [bounds.add(bounds.mul(bounds.sub(1.0, update), self._activated(1, candidate)), bounds.mul(update, h))]

    def lstm(self, x: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        gates = _affine_map([x, h], self.weights).reshape(len(x.value), 4, self.hidden)

        def gate(at: int, cell: Tensor) -> Tensor:
            if self.peepholes is None:
                return self._activated(0, gates[:, at])
            return self._activated(0, bounds.add(gates[:, at], bounds.mul(self.peepholes.reshape(3, -1)[at], cell)))

        admit = gate(0, c)
        keep = bounds.sub(1.0, admit) if self.attributes["input_forget"] else gate(2, c)
        c = bounds.add(bounds.mul(keep, c), bounds.mul(admit, self._activated(1, gates[:, 3])))
        return [bounds.mul(gate(1, c), self._activated(2, c)), c]


def _sweep(
    step: Callable[..., list[Tensor]], x: Tensor, states: list[Tensor], live: Array, backward: bool
) -> list[Tensor]:
    """Every hidden state, and the last states. `live` says which steps of which batch entries are not padding."""
    shown = [states[0]] * (len(live) + 1)
    for at in range(len(live))[:: -1 if backward else 1]:
        states = [bounds.where(live[at], new, old) for new, old in zip(step(x[at], *states), states)]
        shown[at] = states[0]
    every = bounds.where(live, stack(shown)[:-1], 0.0)
    return [every.opened(~live), *(state.opened(~live.any(0)) for state in states)]


def recurrent(op: str, *inputs: Any, **attributes: Any) -> list[Tensor]:
    x, weights, recurrence, bias, lengths, initial_h, initial_c, peepholes = padded(inputs, 8)
    batch_first = attributes.get("layout", 0)
    if batch_first:
        x, initial_h, initial_c = (each and each.swapaxes(0, 1) for each in (x, initial_h, initial_c))
    steps, batch, _ = x.shape
    counts = np.full(batch, steps) if lengths is None else lengths.exactly()
    if np.any((counts < 0) | (counts > steps)):
        raise Undefined(f"sequence_lens is {counts.tolist()}, but there are {steps} steps")
    live = (np.arange(steps)[:, None] < counts)[..., None]
    functions, each = _activations(op, attributes), len(DEFAULT_ACTIVATIONS[op])
    zeros = Tensor(np.zeros((batch, recurrence.shape[2])), x.dtype)
    results = []
    for at, backward in enumerate(DIRECTIONS[attributes["direction"]]):
        operands = [operand and operand[at] for operand in (weights, recurrence, bias, peepholes)]
        cell = _Cell(operands, functions[at * each : (at + 1) * each], attributes)
        states = [zeros if initial is None else initial[at] for initial in (initial_h, initial_c)[: 1 + (op == "LSTM")]]
        results.append(_sweep(getattr(cell, op.lower()), x, states, live, backward))
    every, *last = (stack(parts, -3) for parts in zip(*results))
    return [every.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)] if batch_first else [every, *last]


for _op in GATES:
    operator(_op, partial(recurrent_shape, _op))(partial(recurrent, _op))


note("RNN", kin="recurrent", gates=1, activations=1)
note("GRU", kin="recurrent", gates=3, activations=2)
note("LSTM", kin="recurrent", gates=4, activations=3)
