"""What launchers share: tile sizes, strides and the launch itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

TILE = 1024
"""The elements that one program of an elementwise or moving kernel handles."""
LONGEST_BLOCK = 4096
"""Kernels that work along rows take a longer row in several steps."""

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def launch(kernel: Any, programs: int, *arguments: Any, **constants: Any) -> None:
    if programs:
        # The interpreter computes with NumPy, in masked lanes too.
        with np.errstate(all="ignore"):
            # Without fused multiply-adds, a GPU rounds where the interpreter does.
            kernel[(programs,)](*arguments, **constants, enable_fp_fusion=False)


def blocks(length: int, block: int) -> int:
    return -(-length // block)


def block_for(length: int, least: int, most: int) -> int:
    """The least power of two that holds `length`, kept within limits."""
    return max(least, min(1 << max(length - 1, 0).bit_length(), most))


def row_tiling(rows: int, length: int) -> tuple[int, dict[str, int]]:
    """The number of programs and their constants, where each takes one long row or several short ones."""
    block = block_for(length, 16, LONGEST_BLOCK)
    block_rows = max(TILE // block, 1)
    return blocks(rows, block_rows), {"ROWS": block_rows, "BLOCK": block, "num_warps": 4 if block <= TILE else 8}


def collapsed(shape: Sequence[int], *strides: Sequence[int]) -> list[tuple[int, ...]]:
    """The shape and each operand's strides in the fewest axes, at least one. Every axis costs a kernel a division."""
    axes: list[tuple[int, ...]] = []
    for length, *steps in zip(shape, *strides):
        if length == 1:
            continue
        if axes and all(outer == length * step for outer, step in zip(axes[-1][1:], steps)):
            length *= axes.pop()[0]
        axes.append((length, *steps))
    return list(zip(*axes or [(1, *[0] * len(strides))]))


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    return np.broadcast_shapes(*map(tuple, shapes))


def strides_of(x: Tensor | None, shape: Sequence[int] | None = None) -> tuple[int, ...] | None:
    """Of an optional operand, broadcast to `shape`."""
    return None if x is None else (x if shape is None else x.expand(*shape)).stride()


def bits(x: Tensor) -> Tensor:
    """A view as integers. Kernels that only move elements need one version per width, and keep every NaN as it is."""
    return x.view(_BITS[x.element_size()])


def integers(operand: Tensor | Sequence[int]) -> list[int]:
    """An attribute, or a small input that says what to do, on the host."""
    return operand.reshape(-1).tolist() if isinstance(operand, Tensor) else list(operand)
