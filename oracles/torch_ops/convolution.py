"""Convolutions, and Col2Im."""

from math import prod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import ints, lowering
from ..sliding import halved, pad, spatial, window
from .quantization import quantized


def _check_maps(w: Tensor) -> None:
    if w.numel() == 0:
        raise NotImplementedError("torch's convolutions take no empty weight")


@lowering("Conv")
def conv(x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    _check_maps(w)
    function, at = spatial("conv", x), window(x.shape[2:], w.shape[2:], attributes)
    even = at.befores == at.afters
    x = x if even else pad(x, at.befores, at.afters)
    y: Tensor = function(x, w, bias, at.strides, at.befores if even else 0, at.dilations, attributes["group"])
    return y


@lowering("ConvTranspose")
def conv_transpose(x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    _check_maps(w)
    at, mode = window(x.shape[2:], w.shape[2:], attributes), attributes["auto_pad"]
    extras = attributes["output_padding"] or [0] * len(at.kernel)
    full = spatial("conv_transpose", x)(x, w, None, at.strides, 0, extras, attributes["group"], at.dilations)
    if attributes["output_shape"] or mode.startswith("SAME"):
        lengths = attributes["output_shape"] or [n * stride for n, stride in zip(x.shape[2:], at.strides)]
        at = halved(at, [whole - length for whole, length in zip(full.shape[2:], lengths)], mode)
    y = pad(full, [-side for side in at.befores], [-side for side in at.afters])
    return y if bias is None else y + bias.reshape(-1, *[1] * len(at.kernel))


@lowering("Col2Im")
def col2im(x: Tensor, image: Tensor, block: Tensor, **attributes: Any) -> Tensor:
    at = window(ints(image), ints(block), attributes)
    if len(at.kernel) != 2 or x.shape[1] == 0:
        raise NotImplementedError("torch folds only two dims, of one channel or more")
    padded = [length + before + after for length, before, after in zip(ints(image), at.befores, at.afters)]
    folded = F.fold(x, padded, at.kernel, at.dilations, 0, at.strides)  # type: ignore[arg-type]
    return pad(folded, [-side for side in at.befores], [-side for side in at.afters])


@lowering("DeformConv")
def deform_conv(
    x: Tensor, w: Tensor, offset: Tensor, bias: Tensor | None = None, mask: Tensor | None = None, **attributes: Any
) -> Tensor:
    """grid_sample reads the taps, in float64 so that normalizing their coordinates loses nothing."""
    _check_maps(w)
    if x.dim() != 4 or x.numel() == 0 or x.dtype == torch.float64:
        raise NotImplementedError("only 2-D images below float64 are read through grid_sample")
    at, groups = window(x.shape[2:], w.shape[2:], attributes), attributes["offset_group"]
    (batch, channels), counts, taps = x.shape[:2], offset.shape[2:], prod(at.kernel)
    regular = torch.meshgrid(*(torch.arange(n) for n in (*at.kernel, *counts)), indexing="ij")
    shifts, grid = offset.double().reshape(batch * groups, *at.kernel, 2, *counts), []
    for axis in (1, 0):
        start = regular[axis] * at.dilations[axis] + regular[2 + axis] * at.strides[axis] - at.befores[axis]
        grid.append((2 * (start + shifts[:, :, :, axis]) + 1) / x.shape[2 + axis] - 1)
    points = torch.stack(grid, -1).reshape(batch * groups, taps, -1, 2)
    read = F.grid_sample(x.double().reshape(batch * groups, -1, *x.shape[2:]), points, align_corners=False).to(x.dtype)
    if mask is not None:
        read = read * mask.reshape(batch * groups, 1, taps, -1)
    columns = read.reshape(batch, channels * taps, *counts)
    return F.conv2d(columns, w.reshape(len(w), -1, 1, 1), bias, groups=attributes["group"])


def _centred(x: Tensor, zero: Tensor | None) -> Tensor:
    return x.long() if zero is None else x.long() - zero.long().reshape(-1, *[1] * (x.dim() - 1))


@lowering("ConvInteger")
def conv_integer(
    x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **attributes: Any
) -> Tensor:
    # Sums of products of bytes are exact in float64, for which torch has every form of convolution.
    return conv(_centred(x, x_zero).double(), _centred(w, w_zero).double(), **attributes).long().int()


@lowering("QLinearConv")
def qlinear_conv(*operands: Tensor, **attributes: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *rest = operands
    bias = None if not rest or rest[0] is None else rest[0].double()
    sums = conv(_centred(x, x_zero).double(), _centred(w, w_zero).double(), bias, **attributes)
    factor = x_scale.double() * w_scale.double() / y_scale.double()
    return quantized(sums * factor.reshape(-1, *[1] * (x.dim() - 2)), y_zero.double().reshape(()), y_zero.dtype)
