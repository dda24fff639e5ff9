"""RoiAlign and MaxRoiPool, from torch's samplers and pools: the operators themselves belong to torchvision."""

from math import ceil, inf
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import lowering


def _samples(start: float, end: float, bins: int, attributes: dict[str, Any]) -> Tensor:
    size = end - start
    if attributes.get("coordinate_transformation_mode") == "half_pixel":
        start -= 0.5
    else:
        size = max(size, 1.0)
    count = bins * max(attributes["sampling_ratio"] or ceil(size / bins), 1)
    return start + torch.linspace(0, size, 2 * count + 1, dtype=torch.float64)[1::2]


@lowering("RoiAlign")
def roi_align(x: Tensor, rois: Tensor, batch_indices: Tensor, **attributes: Any) -> Tensor:
    bins, (height, width) = (attributes["output_height"], attributes["output_width"]), x.shape[2:]
    pool = F.adaptive_avg_pool2d if attributes["mode"] == "avg" else F.adaptive_max_pool2d
    y = x.new_zeros(len(rois), x.shape[1], *bins)
    for number, (left, top, right, bottom) in enumerate((rois.double() * attributes["spatial_scale"]).tolist()):
        along = _samples(top, bottom, bins[0], attributes), _samples(left, right, bins[1], attributes)
        rows, columns = torch.meshgrid(*along, indexing="ij")
        grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1)
        if x.shape[1]:
            read = F.grid_sample(x[batch_indices[number]][None].double(), grid[None], "bilinear", "border", False)
            y[number] = pool(read * ((rows >= -1) & (rows <= height) & (columns >= -1) & (columns <= width)), bins)[0]
    return y


@lowering("MaxRoiPool")
def max_roi_pool(x: Tensor, rois: Tensor, *, pooled_shape: tuple[int, int], spatial_scale: float) -> Tensor:
    y = x.new_zeros(len(rois), x.shape[1], *pooled_shape)
    for number, (left, top, right, bottom) in enumerate((rois[:, 1:].double() * spatial_scale).round().long().tolist()):
        rows, columns = torch.arange(top, max(top, bottom) + 1), torch.arange(left, max(left, right) + 1)
        # Whatever lies outside the image reads a border of -inf.
        bordered = F.pad(x[int(rois[number, 0])], (1, 1, 1, 1), value=-inf)
        region = bordered[:, rows.clamp(-1, x.shape[2]) + 1][:, :, columns.clamp(-1, x.shape[3]) + 1]
        if x.shape[1]:
            y[number] = F.adaptive_max_pool2d(region, pooled_shape)
    return y
