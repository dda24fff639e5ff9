"""Resize and its forerunner Upsample."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import product
from math import floor, frexp, isfinite
from typing import Any, NamedTuple

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import check_rank, check_shape, entries, ints, normal_axes
from ..ir.dims import Dim, Shape, at_most, fresh
from ..ir.dtypes import FLOAT32, FLOAT64, FLOATS, INTEGERS, Array, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics.interpolation import (
    LINEAR,
    Coordinates,
    Taps,
    as_float,
    blend,
    cubic,
    from_float,
    interpolating,
    nearest,
)
from ..numerics.tensor import Tensor
from ..registry import operator

CROP = "tf_crop_and_resize"
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
POLICIES = {"not_larger": min, "not_smaller": max}
_EPS = precision(FLOAT32).eps
"""Scales are float32, and so are the coordinates that implementations derive from them."""

# Before opset 11 there are no such attributes. These values are how runtimes and exporters read those versions.
_EARLY: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "exclude_outside": 0}


def transformations(version: int) -> list[str]:
    common = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", CROP]
    return common + (["tf_half_pixel_for_nn"] if version < 13 else ["half_pixel_symmetric"] if version >= 19 else [])


def _check_attributes(attributes: Mapping[str, Any], version: int) -> None:
    choices: dict[str, Any] = {
        "mode": ("nearest", "linear", "cubic") if version >= 11 else ("nearest", "linear"),
        "coordinate_transformation_mode": transformations(version),
        "nearest_mode": ROUNDINGS,
        "keep_aspect_ratio_policy": ("stretch", *POLICIES),
        "exclude_outside": (0, 1),
        "antialias": (0, 1),
    }
    for name, allowed in choices.items():
        require(name not in attributes or attributes[name] in allowed, f"{name} cannot be {attributes.get(name)!r}")
    require(isfinite(attributes.get("cubic_coeff_a", 0)), "cubic_coeff_a is not finite")


def _resized_axes(rank: int, attributes: Mapping[str, Any]) -> tuple[int, ...]:
    require(rank > 0, "a scalar has no axis to resize")
    require(attributes.get("axes") != (), "axes is empty")
    return normal_axes(attributes.get("axes") or range(rank), rank)


def _scaled(length: Dim, scale: float, span: float | None) -> Dim:
    """floor(length * scale), or a fresh dim where that depends on the arithmetic or on the reading.

    The text multiplies by the `span` of a crop too; onnx's shape inference does not.
    """
    require(isfinite(scale) and scale > 0, f"a scale is {scale}, but must be positive")
    if span is None or not isfinite(span):
        return fresh()
    if not isinstance(length, int):
        ratio = Fraction(scale)
        return length * ratio.numerator // ratio.denominator if span == 1 and ratio.denominator <= 256 else fresh()
    require(length * scale < 2**62, f"a length of {length} cannot grow {scale} times")
    readings = {floor(length * scale), floor(np.float32(length) * np.float32(scale)), floor(length * span * scale)}
    return readings.pop() if len(readings) == 1 else fresh()


def _proportional(lengths: list[Dim], sizes: list[Dim], policy: str) -> list[Dim]:
    pairs = [(size, n) for size, n in zip(sizes, lengths) if isinstance(size, int) and isinstance(n, int) and n]
    if len(pairs) < len(lengths):
        return sizes if len(sizes) == 1 else [fresh() for _ in sizes]
    size, base = POLICIES[policy](pairs, key=lambda pair: Fraction(*pair))
    result: list[Dim] = []
    for _, length in pairs:
        exact = (2 * size * length + base) // (2 * base)
        rounded = {floor(float(kind(size) / kind(base) * kind(length)) + 0.5) for kind in (np.float32, np.float64)}
        result.append(exact if rounded == {exact} else fresh())
    return result


def resize_shape(
    x: TensorType,
    roi: TensorType | None = None,
    scales: TensorType | None = None,
    sizes: TensorType | None = None,
    *,
    version: int,
    **attributes: Any,
) -> Shape:
    _check_attributes(attributes, version)
    axes = _resized_axes(x.rank, attributes)
    lengths, count = [x.shape[axis] for axis in axes], len(axes)
    spans: list[Any] = [1.0] * count
    if attributes.get("coordinate_transformation_mode") == CROP:
        require(roi is not None, f"{CROP} needs a roi")
        assert roi is not None
        check_shape(roi, [2 * count], "the roi")
        ends = None if roi.content is None else roi.content.astype(FLOAT64)
        spans = [None] * count if ends is None else (ends[count:] - ends[:count]).tolist()
    elif roi is not None and roi.dims is not None:
        check_rank(roi, [1], "the roi")
        check_shape(roi, [0 if roi.dims == (0,) else 2 * count], "the roi")
    policy = attributes.get("keep_aspect_ratio_policy", "stretch")
    if sizes is not None:
        check_shape(scales, [0], "beside sizes, the scales")
        check_shape(sizes, [count], "sizes")
        targets: list[Dim] = entries(sizes, signed=False) if sizes.dims == (count,) else [fresh() for _ in axes]
        require(not any(at_most(target, -1) for target in targets), f"sizes {targets} has a negative length")
        targets = targets if policy == "stretch" else _proportional(lengths, targets, policy)
    else:
        require(scales is not None, "either scales or sizes must be given")
        require(policy == "stretch", f"keep_aspect_ratio_policy={policy} does not apply to scales")
        assert scales is not None
        check_shape(scales, [count], "scales")
        factors = [] if scales.content is None else scales.content.tolist()
        targets = [_scaled(*each) for each in zip(lengths, factors, spans)] or [fresh() for _ in axes]
    changed = dict(zip(axes, targets))
    return tuple(changed.get(axis, length) for axis, length in enumerate(x.shape))


class _Axis(NamedTuple):
    length: int
    target: int
    scale: float
    start: float = 0.0
    end: float = 1.0
    roi_error: float = 0.0

    @property
    def is_unchanged(self) -> bool:
        return self.length == self.target and (self.scale, self.start, self.end) == (1, 0, 1)


def _source(axis: _Axis, transformation: str) -> Coordinates:
    """Where each element of the result lies in the input."""
    at, last, steps = np.arange(axis.target, dtype=FLOAT64), axis.length - 1, max(axis.target - 1, 1)
    if transformation == "align_corners":
        value = at * last / steps
        return Coordinates(value, value * (2 * _EPS), _EPS)
    if transformation == CROP:
        along = at / steps if axis.target > 1 else at + 0.5
        value = (axis.start + along * (axis.end - axis.start)) * last
        size = abs(axis.start) * (1 + along) + abs(axis.end) * along
        return Coordinates(value, last * (size * (3 * _EPS) + axis.roi_error * (size > 0)), _EPS)
    if transformation == "pytorch_half_pixel" and axis.target == 1:
        return Coordinates(at, 0 * at, _EPS)
    scaled = (at if transformation == "asymmetric" else at + 0.5) / axis.scale
    value = scaled if transformation in ("asymmetric", "tf_half_pixel_for_nn") else scaled - 0.5
    error = (scaled + np.abs(value)) * _EPS
    if transformation == "half_pixel_symmetric":
        value, error = value + (axis.length - axis.target / axis.scale) / 2, error + 2 * axis.length * _EPS
    elif frexp(axis.scale)[0] == 0.5:
        # Scaling by a power of two rounds nothing.
        error = 0 * error
    return Coordinates(value, error, _EPS)


def _rounds_nothing(axis: _Axis, transformation: str) -> bool:
    """Whether the other formulas come down to a power of two too, however they are arranged."""
    if transformation == "align_corners":
        return axis.target > 1 and frexp((axis.length - 1) / (axis.target - 1))[0] == 0.5
    whole = frexp(axis.scale)[0] == 0.5 and axis.length * axis.scale == axis.target
    return transformation == "half_pixel_symmetric" and whole


def _taps(at: Coordinates, axis: _Axis, attributes: Mapping[str, Any], version: int) -> Taps:
    if attributes["mode"] == "nearest":
        name = attributes["nearest_mode"]
        if _rounds_nothing(axis, attributes["coordinate_transformation_mode"]):
            at = at._replace(error=0 * at.error)
        # Before opset 11, shrinking may round either way.
        other = "ceil" if version < 11 and axis.scale < 1 else name
        return nearest(at, ROUNDINGS[name], ROUNDINGS[other]).padded(axis.length, "border")
    stretch = max(1.0, 1 / axis.scale) if attributes.get("antialias") else 1.0
    taps = interpolating(at, LINEAR if attributes["mode"] == "linear" else cubic(attributes["cubic_coeff_a"]), stretch)
    if attributes["exclude_outside"]:
        taps = taps.normalized((taps.pixel >= 0) & (taps.pixel < axis.length))
    elif stretch > 1:
        taps = taps.normalized()
    return taps.padded(axis.length, "border")


def _plan(
    x: Tensor,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    shape: tuple[int, ...],
    attributes: Mapping[str, Any],
) -> dict[int, _Axis]:
    axes = _resized_axes(x.rank, attributes)
    if sizes is None:
        assert scales is not None
        factors = scales.exactly().tolist()
    else:
        factors = [size / x.shape[axis] for axis, size in zip(axes, ints(sizes))]
        pick = POLICIES.get(attributes.get("keep_aspect_ratio_policy", ""))
        factors = [pick(factors)] * len(axes) if pick else factors
    plan = {}
    for number, (axis, scale) in enumerate(zip(axes, factors)):
        plan[axis] = _Axis(x.shape[axis], shape[axis], scale)
        if x.shape == shape and shape[axis] > 1 and scale != 1:
            raise Undefined(f"a scale of {scale} keeps the shape {list(shape)}, so it may or may not count as 1")
        if roi is not None and attributes["coordinate_transformation_mode"] == CROP:
            ends = roi[number :: len(axes)]
            error = ends.radii.sum() + np.abs(ends.value).sum() * precision(roi.dtype).eps * (roi.dtype.itemsize == 2)
            start, end = ends.value.tolist()
            plan[axis] = plan[axis]._replace(start=start, end=end, roi_error=float(error))
    return plan


def _extrapolated(y: Tensor, outside: Any, filler: float) -> Tensor:
    if y.dtype in FLOATS:
        stored = float(np.asarray(filler).astype(y.dtype))
        radius = abs(stored - filler) * 2 if isfinite(filler) else 0.0
        return Tensor(np.where(outside, filler, y.value), y.dtype, np.where(outside, radius, y.radii))
    low, high = limits(y.dtype) if y.dtype in INTEGERS else (0, -1)
    if not (low <= filler <= high and filler == int(filler)):
        return y.opened(outside)
    return Tensor(np.where(outside, y.dtype.type(int(filler)), y.value), y.dtype, np.where(outside, 0.0, y.radii))


@operator("Resize", resize_shape, since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    version: int,
    output_shape: tuple[int, ...],
    **attributes: Any,
) -> Tensor:
    if any(target and not length for length, target in zip(x.shape, output_shape)):
        raise Undefined(f"an empty axis of {list(x.shape)} cannot fill {list(output_shape)}")
    blends, transformation = attributes["mode"] != "nearest", attributes["coordinate_transformation_mode"]
    y = as_float(x) if blends else x
    if 0 in output_shape:
        return Tensor(np.zeros(output_shape, x.value.dtype), x.dtype)
    outside: Any = False
    doubtful: Any = False
    picks: dict[int, Taps] = {}
    for number, axis in _plan(x, roi, scales, sizes, output_shape, attributes).items():
        copies = axis.is_unchanged
        rounds_back = not blends and attributes["nearest_mode"].endswith("floor")
        if copies and axis.length > 1 and transformation == "tf_half_pixel_for_nn" and not rounds_back:
            raise Undefined("the formula shifts an axis that is not resized, which nobody does to batches or channels")
        if copies and not blends:
            continue
        at = _source(axis, "asymmetric" if copies else transformation)
        if transformation == CROP:
            margin = np.minimum(at.value, axis.length - 1 - at.value).reshape(-1, *[1] * (x.rank - 1 - number))
            outside = outside | (margin < 0)
            doubtful = doubtful | ~(np.abs(margin) >= at.error.reshape(margin.shape))
            at = at.clipped(0, axis.length - 1)
        taps = picks[number] = _taps(at, axis, attributes, version)
        read = y.swapaxes(number, -1)[..., taps.pixel]
        y = blend(read, taps, accumulator(y.dtype) if copies else None).swapaxes(number, -1)
        if blends and x.dtype in INTEGERS and attributes.get("antialias") and not copies:
            # Image libraries filter one axis at a time, and round to integers in between.
            y = Tensor(y.value, y.dtype, y.radii + 0.5)
    y = from_float(y, x.dtype) if blends else y
    if np.any(outside):
        y = _extrapolated(y, outside, attributes["extrapolation_value"])
    y = y.opened(doubtful)
    return y if blends or y.is_exact else _either_pixel(y, x, picks, outside | doubtful)


def _either_pixel(y: Tensor, x: Tensor, picks: Mapping[int, Taps], exempt: Any) -> Tensor:
    """A coordinate within rounding of a step takes the pixel on one side of it or the other, and no third."""
    sides = [[np.arange(length)] for length in x.shape]
    for number, taps in picks.items():
        low, high = taps.pixel.min(-1), taps.pixel.max(-1)
        sides[number] = [low] if np.array_equal(low, high) else [low, high]
        exempt = exempt | (taps.lost | (high - low > 1)).reshape(-1, *[1] * (x.rank - 1 - number))
    return y.or_else(np.isinf(y.radii) & ~exempt, *(x[np.ix_(*pixels)] for pixels in product(*sides)))


def early_resize_shape(x: TensorType, scales: TensorType, *, mode: str, version: int) -> Shape:
    return resize_shape(x, None, scales, version=version, mode=mode)


def upsample_shape(x: TensorType, scales: TensorType, *, mode: str, version: int) -> Shape:
    require(version < 10, "Upsample was removed in opset 10")
    require(scales.content is None or np.all(scales.content >= 1), "a scale is below 1")
    return early_resize_shape(x, scales, mode=mode, version=version)


@operator("Upsample", upsample_shape, since=9)
@operator("Resize", early_resize_shape, since=10)
def early_resize(x: Tensor, scales: Tensor, *, mode: str, version: int, output_shape: tuple[int, ...]) -> Tensor:
    return resize(x, None, scales, version=version, output_shape=output_shape, mode=mode, **_EARLY)


def listed_upsample_shape(x: TensorType, *, scales: tuple[float, ...], mode: str, version: int) -> Shape:
    listed = np.array(scales, FLOAT32)
    return upsample_shape(x, TensorType(FLOAT32, listed.shape, listed), mode=mode, version=version)


@operator("Upsample", listed_upsample_shape, since=7)
def listed_upsample(x: Tensor, *, scales: tuple[float, ...], mode: str, output_shape: tuple[int, ...]) -> Tensor:
    """In opsets 7 and 8, the scales are an attribute."""
    return early_resize(x, Tensor.of(np.array(scales, FLOAT32)), mode=mode, version=9, output_shape=output_shape)


# Opset 11 wants empty scales beside sizes, and later ones want none.
note("Resize", may_be_refused=lambda node, _, opset: opset >= 13 and len(node.inputs) == 4 and all(node.inputs[2:]))
