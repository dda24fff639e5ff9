"""Resize and its forerunner Upsample."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOATS, INT64, INTEGERS
from ...engine.ops.resizing import CROP, POLICIES, ROUNDINGS, transformations
from ..builder import Ref
from ..nodes import Builder, generator
from ..sliding import image_shape

_GROWING = (2.0, 2.0, 1.0, 3.0, 1.5, 4.0, 2.5, 1.25, 1.7, 2.94)
_SHRINKING = (0.5, 0.5, 0.75, 0.25, 0.6, 0.8, 1 / 3)


def _subject(g: Builder, mode: str | None) -> tuple[Ref, list[int]]:
    """An input and the axes that change: mostly those of an image, with its channels first or last."""

    def shape() -> tuple[int, ...]:
        return g.shape(1, 4) if g.chance(0.2) else image_shape(g, (2, 2, 2, 2, 1, 3))

    among = None if mode in (None, "nearest") else FLOATS | INTEGERS
    x = g.operand(1, 5, "any" if among is None or g.chance(0.2) else "finite", among=among, shape=shape)
    if x.rank < 3 or g.chance(0.15):
        return x, sorted(g.axes(x.rank, negative=False)[:3])
    return x, [1, 2] if x.rank == 4 and g.chance(0.15) else list(range(2, x.rank))


def _scale(g: Builder, length: int, *, shrinks: bool = True) -> float:
    """One that changes the length or is 1, and that empties the axis only in an empty example."""
    options = (*_GROWING, *_SHRINKING) if shrinks else _GROWING
    usable = [s for s in options if s == 1 or (int(length * s) != length and length * s <= 70) or not length]
    return g.choice([scale for scale in usable if g.empty or not length or length * scale >= 1])


@generator("Upsample", since=7)
@generator("Resize", since=10)
def early_resize(g: Builder) -> None:
    mode = g.maybe("nearest", "linear", "linear")
    x, changed = _subject(g, mode)
    scales = [_scale(g, n, shrinks=g.op == "Resize") if axis in changed else 1 for axis, n in enumerate(x.shape)]
    g.emit(x, scales=np.array(scales, FLOAT32), mode=mode)


def _roi(g: Builder, cropped: list[bool], *, keeps_span: bool) -> np.ndarray[Any, Any]:
    starts = [g.choice((0.0, 0.25, 0.4, -0.2, 0.6, 1.0)) if each else 0.0 for each in cropped]
    ends = [g.choice((1.0, 0.75, 0.6, 0.9, 1.3, 0.1)) if each else 1.0 for each in cropped]
    if keeps_span:
        # With scales, the result's length is settled only for a crop as long as the axis.
        starts = [g.choice((0.0, 0.25, -0.125)) if each else 0.0 for each in cropped]
        ends = [start + 1 for start in starts]
    return np.array(starts + ends, g.dtype("T2"))


@generator("Resize", since=11)
def resize(g: Builder) -> None:
    mode = g.choice((None, "nearest", "linear", "linear", "linear", "cubic", "cubic"))
    transformation = g.maybe(*transformations(g.version))
    roundings = list(ROUNDINGS)
    if transformation == "tf_half_pixel_for_nn":
        # Only rounding down undoes the shift that this mode gives to the axes that are not resized.
        mode, roundings = g.maybe("nearest"), ["round_prefer_floor", "floor", "floor"]
    x, changed = _subject(g, mode)
    named = g.has("axes") and g.chance(0.4)
    axes = g.permutation(changed) if named else list(range(x.rank))
    by_size = g.chance(0.8 if transformation == CROP else 0.5)
    policy = None
    if g.has("keep_aspect_ratio_policy"):
        policy = g.maybe("stretch", *POLICIES) if by_size and named and x.tensor.size else g.maybe("stretch")
    scales, sizes, roi = None, None, None
    if by_size:
        lengths = [x.shape[axis] for axis in axes]
        drawn = (n and g.integer(1, min(2 * n + 2, 12 + n)) if axis in changed else n for axis, n in zip(axes, lengths))
        sizes = np.array(list(drawn), INT64)
    else:
        scales = np.array([_scale(g, x.shape[axis]) if axis in changed else 1 for axis in axes], FLOAT32)
    if transformation == CROP or g.chance(0.05):
        roi = _roi(g, [axis in changed for axis in axes], keeps_span=not by_size)
    if g.version < 13:
        roi, scales = (np.zeros(0, FLOAT32) if each is None else each for each in (roi, scales))
    blends = mode in ("linear", "cubic")
    g.emit(
        x,
        roi=roi,
        scales=scales,
        sizes=sizes,
        mode=mode,
        coordinate_transformation_mode=transformation,
        nearest_mode=g.maybe(*roundings) if not blends or g.chance(0.1) else None,
        cubic_coeff_a=g.maybe(-0.75, -0.5, -0.5, -1.0) if mode == "cubic" or g.chance(0.1) else None,
        exclude_outside=g.flag() if mode == "cubic" or g.chance(0.15) else None,
        extrapolation_value=g.maybe(0.0, 10.0, -1.5) if transformation == CROP or g.chance(0.05) else None,
        antialias=g.flag() if g.has("antialias") and (blends or g.chance(0.1)) else None,
        axes=[g.spelled(axis, x.rank) for axis in axes] if named else None,
        keep_aspect_ratio_policy=policy,
    )
