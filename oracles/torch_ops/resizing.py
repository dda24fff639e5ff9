"""Resize and Upsample, in the forms that interpolate has."""

from math import floor, frexp
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import ints, lowering

_NEAREST = {
    ("asymmetric", "floor"): "nearest",
    ("half_pixel", "round_prefer_floor"): "nearest-exact",
    ("half_pixel", "round_prefer_ceil"): "nearest-exact",
}


def _options(attributes: dict[str, Any], target: int, scale: float) -> dict[str, Any]:
    mode, transformation = attributes["mode"], attributes["coordinate_transformation_mode"]
    if transformation == "pytorch_half_pixel" and target > 1:
        transformation = "half_pixel"
    if mode == "nearest" and (transformation, attributes["nearest_mode"]) in _NEAREST:
        return {"mode": _NEAREST[transformation, attributes["nearest_mode"]]}
    antialias = bool(attributes.get("antialias")) and scale < 1
    # With antialiasing torch drops the taps outside and uses a = -0.5; without, it clamps them and uses -0.75.
    edges_agree = attributes["exclude_outside"] == antialias or (mode == "linear" and not antialias)
    filters_agree = mode == "linear" or (mode == "cubic" and attributes["cubic_coeff_a"] == (-0.75, -0.5)[antialias])
    if edges_agree and filters_agree and transformation in ("half_pixel", "align_corners")[: 2 - antialias]:
        return {"mode": f"bi{mode}", "align_corners": transformation == "align_corners", "antialias": antialias}
    raise NotImplementedError("interpolate lacks this combination of mode, coordinates and edges")


@lowering("Resize", since=11)
def resize(
    x: Tensor, roi: Tensor | None = None, scales: Tensor | None = None, sizes: Tensor | None = None, **attributes: Any
) -> Tensor:
    if x.numel() == 0 or attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotImplementedError("interpolate takes no empty tensor and keeps no aspect ratio")
    if attributes["coordinate_transformation_mode"].startswith("tf_"):
        raise NotImplementedError("interpolate has none of TensorFlow's coordinates")
    dtype = x.dtype
    if not x.is_floating_point():
        x = x.double()
        if x.abs().max() >= 2**53:
            raise NotImplementedError("interpolate takes floats, which cannot hold these integers")
    axes = attributes.get("axes") or range(x.dim())
    for number, axis in enumerate(axes):
        length = x.shape[axis]
        if sizes is None:
            assert scales is not None
            scale = float(scales[number])
            target, amount = floor(length * scale), {"scale_factor": (1.0, scale)}
        else:
            target = ints(sizes)[number]
            scale, amount = target / length, {"size": (1, target)}
        if target == 0 or (target == length > 1 and scale != 1):
            raise NotImplementedError("interpolate gives no empty tensor, and copies an axis that keeps its length")
        if target != length:
            # The filters are separable, so each axis in turn becomes the width of a batch of images one row high.
            rows = x.movedim(axis, -1)
            options, images = _options(attributes, target, scale), rows.reshape(-1, 1, 1, length)
            prefers_floor = options["mode"] == "nearest-exact" and attributes["nearest_mode"] == "round_prefer_floor"
            if prefers_floor and frexp(scale)[0] == 0.5:
                # torch rounds a tie up, so it gets the mirror image of the part that the result covers.
                mirrored = images[..., : round(target / scale)].flip(-1)
                resized = F.interpolate(mirrored, **amount, **options).flip(-1)  # type: ignore[arg-type]
            else:
                resized = F.interpolate(images, **amount, **options)  # type: ignore[arg-type]
            x = resized.reshape(*rows.shape[:-1], target).movedim(-1, axis)
    return x if dtype.is_floating_point else x.round().to(dtype)


@lowering("Upsample", since=7)
def listed_upsample(x: Tensor, *, scales: tuple[float, ...], mode: str) -> Tensor:
    return early_resize(x, torch.tensor(scales), mode=mode)


@lowering("Upsample", since=9)
@lowering("Resize", since=10)
def early_resize(x: Tensor, scales: Tensor, *, mode: str) -> Tensor:
    early = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "exclude_outside": 0}
    return resize(x, None, scales, None, mode=mode, **early)
