"""ONNX's window attributes in the terms of torch, whose operators pad both sides alike and know no auto_pad."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor


class Window(NamedTuple):
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    befores: list[int]
    afters: list[int]

    @property
    def extents(self) -> list[int]:
        return [dilation * (size - 1) + 1 for size, dilation in zip(self.kernel, self.dilations)]


def window(lengths: Sequence[int], kernel: Sequence[int], attributes: Mapping[str, Any]) -> Window:
    rank, mode = len(lengths), attributes.get("auto_pad", "NOTSET")
    strides, dilations = (list(attributes.get(name) or [1] * rank) for name in ("strides", "dilations"))
    pads = list(attributes.get("pads") or [0] * 2 * rank)
    result = Window(list(kernel), strides, dilations, pads[:rank], pads[rank:])
    if not mode.startswith("SAME"):
        return result
    totals = [max(extent - (n % stride or stride), 0) for n, extent, stride in zip(lengths, result.extents, strides)]
    return halved(result, totals, mode)


def halved(base: Window, totals: Sequence[int], mode: str) -> Window:
    small, large = [total // 2 for total in totals], [total - total // 2 for total in totals]
    befores, afters = (small, large) if mode == "SAME_UPPER" else (large, small)
    return base._replace(befores=befores, afters=afters)


def pad(x: Tensor, befores: Sequence[int], afters: Sequence[int], value: float = 0) -> Tensor:
    """Pads, or where negative crops, the last axes."""
    return F.pad(x, [side for pair in zip(reversed(befores), reversed(afters)) for side in pair], value=value)


def spatial(name: str, x: Tensor) -> Callable[..., Any]:
    """torch's function for this many spatial dims."""
    if x.dim() > 5:
        raise NotImplementedError(f"torch has no {name} over more than three dims")
    if 0 in x.shape[1:]:
        raise NotImplementedError(f"torch's {name} lets only the batch be empty")
    function: Callable[..., Any] = getattr(F, f"{name}{x.dim() - 2}d")
    return function
