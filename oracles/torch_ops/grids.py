"""GridSample and AffineGrid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import ints, lowering


@lowering("GridSample")
def grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int) -> Tensor:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    if not x.is_floating_point() or x.dim() not in ((4,) if mode == "bicubic" else (4, 5)):
        raise NotImplementedError("grid_sample takes floats in two dims, or in three unless it is cubic")
    common = torch.promote_types(x.dtype, grid.dtype)
    grid = grid.to(common)
    if (mode, padding_mode) == ("bicubic", "border"):
        # torch clamps the pixels that it blends. ONNX gives a location outside the border's own value.
        edges = grid.new_tensor([1 if align_corners else 1 - 1 / max(length, 1) for length in x.shape[:1:-1]])
        grid = torch.where(grid.abs() > 1, grid.sign() * edges, grid)
    return F.grid_sample(x.to(common), grid, mode, padding_mode, bool(align_corners)).to(x.dtype)


@lowering("AffineGrid")
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: int) -> Tensor:
    if 0 in ints(size):
        raise NotImplementedError("affine_grid takes no empty size")
    return F.affine_grid(theta, ints(size), bool(align_corners))
