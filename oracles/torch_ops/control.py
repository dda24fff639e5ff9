"""If, Loop and Scan, as eager torch programs write them: in Python."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ..lowering import lowering

Body: TypeAlias = Callable[..., list[Any]]

lowering("If")(lambda cond, *, then_branch, else_branch: tuple(then_branch() if cond else else_branch()))


@lowering("Loop")
def loop(trips: Tensor | None = None, cond: Tensor | None = None, *carried: Any, body: Body) -> tuple[Any, ...]:
    going = torch.tensor(True) if cond is None else cond
    rows: list[list[Tensor]] = []
    while (trips is None or len(rows) < trips) and (cond is None or going):
        going, *results = body(torch.tensor(len(rows)), going, *carried)
        carried = tuple(results[: len(carried)])
        rows.append(results[len(carried) :])
    return (*carried, *map(torch.stack, zip(*rows)))


@lowering("Scan")
def scan(*inputs: Tensor, body: Body, num_scan_inputs: int, **attributes: Any) -> tuple[Tensor, ...]:
    def layout(side: str, index: int) -> tuple[int, int]:
        axes, directions = attributes[f"scan_{side}_axes"], attributes[f"scan_{side}_directions"]
        return axes[index] if axes else 0, -1 if directions and directions[index] else 1

    states, columns, rows = list(inputs[:-num_scan_inputs]), [], []
    for index, x in enumerate(inputs[-num_scan_inputs:]):
        axis, step = layout("input", index)
        columns.append(x.unbind(axis)[::step])
    for elements in zip(*columns):
        results = body(*states, *elements)
        states = results[: len(states)]
        rows.append(results[len(states) :])
    for index, column in enumerate(zip(*rows)):
        axis, step = layout("output", index)
        states.append(torch.stack(column[::step], axis))
    return tuple(states)
