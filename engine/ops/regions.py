"""Operators over boxes: RoiAlign, MaxRoiPool and NonMaxSuppression."""

from collections.abc import Mapping
from math import ceil, floor, isfinite
from typing import Any

import numpy as np

from ..errors import Undefined, UnsupportedModel, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_rank, check_shape
from ..inference.sliding import per_axis
from ..ir.dims import Shape, fresh
from ..ir.dtypes import FLOAT32, INT64, Array, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.interpolation import LINEAR, Coordinates, Taps, blend, interpolating
from ..numerics.tensor import Tensor, stack
from ..registry import operator
from .slicing import checked_indices

_MOST_SAMPLES = 2**11
"""Along one axis of one region."""


def _check_regions(x: TensorType, rois: TensorType, columns: int, spatial_scale: float) -> None:
    check_rank(x, [4], "the input")
    check_rank(rois, [2], "rois")
    check_shape(rois, [rois.shape[0], columns], "rois")
    require(isfinite(spatial_scale) and spatial_scale > 0, f"spatial_scale is {spatial_scale}, but must be positive")


def _is_plain(values: Array, eps: float) -> Any:
    """Whether numbers have so few digits that adding two of them rounds nothing."""
    return (values * 16 % 1 == 0) & (np.abs(values) * 64 * eps < 1)


def _coordinate_eps(rois: Tensor) -> float:
    """The attribute spatial_scale is a float32, and so the coordinates may be no better."""
    return max(precision(rois.dtype).eps, precision(FLOAT32).eps)


def _corners(rois: Tensor, scale: float) -> tuple[Array, Array]:
    """In pixels of the feature map, with their errors."""
    eps, value = _coordinate_eps(rois), rois.value * scale
    if not np.all(np.abs(value) + rois.radii < 2**24):
        raise Undefined("a region's corner is open, or too large to name a pixel")
    return value, rois.radii * scale + np.where(_is_plain(value, eps), 0.0, (np.abs(value) + 1) * 1.5 * eps)


def roi_align_shape(x: TensorType, rois: TensorType, batch_indices: TensorType, **attributes: Any) -> Shape:
    _check_regions(x, rois, 4, attributes["spatial_scale"])
    check_shape(batch_indices, rois.shape[:1], "batch_indices")
    transformation = attributes.get("coordinate_transformation_mode", "half_pixel")
    require(transformation in ("half_pixel", "output_half_pixel"), f"coordinates cannot be {transformation!r}")
    require(attributes["mode"] in ("avg", "max"), f"mode cannot be {attributes['mode']!r}")
    require(attributes["sampling_ratio"] >= 0, f"sampling_ratio is {attributes['sampling_ratio']}")
    bins = attributes["output_height"], attributes["output_width"]
    require(min(bins) >= 1, f"the output would have the lengths {list(bins)}")
    return (rois.shape[0], x.shape[1], *bins)


def _bin_taps(ends: Array, errors: Array, length: int, bins: int, eps: float, attributes: Mapping[str, Any]) -> Taps:
    """[bins, samples, taps] along one axis of one region."""
    shifted = attributes.get("coordinate_transformation_mode") == "half_pixel"
    start, error = ends[0] - 0.5 * shifted, errors.sum()
    sizes = [size if shifted else max(size, 1.0) for size in ends[1] - ends[0] + np.array([0, -error, error])]
    counts = [attributes["sampling_ratio"] or ceil(size / bins) for size in sizes]
    count = max(counts[0], 1)
    if bins * count > _MOST_SAMPLES:
        raise UnsupportedModel(f"a region has more than {_MOST_SAMPLES} samples along one axis")
    offsets = (np.arange(bins * count).reshape(bins, count) + 0.5) * sizes[0] / (bins * count)
    value, error = start + offsets, error + (abs(start) + np.abs(offsets)) * 2.5 * eps
    taps = interpolating(Coordinates(value, error, eps).clipped(0, length - 1), LINEAR).padded(length, "border")
    # A sample is clamped up to one pixel beyond the outer pixels' centres, and is zero further out.
    margin = np.minimum(value + 1, length - value)
    unsettled = (np.abs(margin) <= error) | (counts[1] != counts[2]) | (counts[0] < 1)
    inside = (margin >= 0)[..., None]
    return Taps(taps.pixel, taps.lost | unsettled, taps.weight * inside, taps.slack * inside)


def _pooled(plane: Tensor, rows: Taps, columns: Taps, mode: str) -> Tensor:
    """From [channels, height, width] to [channels, row bins, column bins]."""
    across = blend(plane[..., columns.pixel], columns).transpose(0, 2, 3, 1)
    samples = blend(across[..., rows.pixel], rows).transpose(0, 3, 1, 4, 2)
    return (bounds.mean if mode == "avg" else bounds.largest)(samples, (3, 4))


@operator("RoiAlign", roi_align_shape, since=10)
def roi_align(
    x: Tensor, rois: Tensor, batch_indices: Tensor, *, output_shape: tuple[int, ...], **attributes: Any
) -> Tensor:
    images = checked_indices(batch_indices, x.shape[0], negative=False)
    if 0 in x.shape[2:]:
        raise Undefined("an empty image has no coordinates")
    if 0 in output_shape:
        return Tensor(np.zeros(output_shape), x.dtype)
    eps, results = _coordinate_eps(rois), []
    for image, ends, errors in zip(images, *_corners(rois, attributes["spatial_scale"])):
        rows = _bin_taps(ends[1::2], errors[1::2], x.shape[2], output_shape[2], eps, attributes)
        columns = _bin_taps(ends[::2], errors[::2], x.shape[3], output_shape[3], eps, attributes)
        results.append(_pooled(x[image], rows, columns, attributes["mode"]))
    return stack(results)


def max_roi_pool_shape(x: TensorType, rois: TensorType, **attributes: Any) -> Shape:
    _check_regions(x, rois, 5, attributes["spatial_scale"])
    return (rois.shape[0], x.shape[1], *per_axis(attributes, "pooled_shape", 2, 1))


def _bin_masks(first: int, last: int, bins: int, length: int) -> tuple[Array, Array]:
    """[bins, length]: the pixels of each bin, and those that rounding its edges may add."""
    size, at = max(last - first + 1, 1), np.arange(length) - first
    edges = np.arange(bins + 1)[:, None] * size
    # Where size / bins is no binary fraction, an edge that falls on a whole number may come out beside it.
    doubt = int(size * 1024 % bins != 0) * (edges > 0)
    return (
        (at >= edges[:-1] // bins) & (at < -(-edges[1:] // bins)),
        (at >= (edges - doubt)[:-1] // bins) & (at < -(-(edges + doubt)[1:] // bins)),
    )


def _largest_in(plane: Array, rows: Array, columns: Array) -> Array:
    across = np.where(columns, plane[:, :, None], -np.inf).max(-1, initial=-np.inf)
    return np.asarray(np.where(rows[:, :, None], across[:, None], -np.inf).max(2, initial=-np.inf))


@operator("MaxRoiPool", max_roi_pool_shape)
def max_roi_pool(x: Tensor, rois: Tensor, *, spatial_scale: float, output_shape: tuple[int, ...]) -> Tensor:
    """As in Fast R-CNN: corners round to whole pixels and belong to the region, and bins round outward."""
    images = rois[:, 0].exactly()
    if not np.all((images % 1 == 0) & (images >= 0) & (images < x.shape[0])):
        raise Undefined(f"a region names no image of the {x.shape[0]}")
    value, radius = np.zeros((2, *output_shape))
    for number, (ends, errors) in enumerate(zip(*_corners(rois[:, 1:], spatial_scale))):
        left, top, right, bottom = (floor(end + 0.5) for end in ends)
        rows, wider_rows = _bin_masks(top, bottom, output_shape[2], x.shape[2])
        columns, wider_columns = _bin_masks(left, right, output_shape[3], x.shape[3])
        plane = x[int(images[number])]
        value[number] = _largest_in(plane.value, rows, columns)
        unsettled = value[number] != _largest_in(plane.value, wider_rows, wider_columns)
        unsettled |= ~np.logical_and.outer(rows.any(1), columns.any(1)) | np.any(np.abs(ends % 1 - 0.5) <= errors)
        radius[number] = np.where(unsettled, np.inf, _largest_in(plane.radii, wider_rows, wider_columns))
    return Tensor(np.where(np.isinf(radius), 0.0, value), x.dtype, radius)


def suppression_shape(
    boxes: TensorType, scores: TensorType, *settings: TensorType | None, center_point_box: int
) -> Shape:
    check_flags(center_point_box=center_point_box)
    for setting in settings:
        if setting is not None and setting.dims:
            check_shape(setting, [1], "a limit or threshold")
    if boxes.dims is not None and scores.dims is not None:
        check_rank(boxes, [3], "boxes")
        check_rank(scores, [3], "scores")
        agree(boxes.shape[2], 4, "the coordinates of a box")
        check_shape(scores, [boxes.shape[0], scores.shape[1], boxes.shape[1]], "scores")
    return (fresh(), 3)


def _overlaps(boxes: Tensor, limit: float, centred: int) -> tuple[Array, Array]:
    """[count, count]: whether two boxes' intersection over union exceeds the limit, and whether that is in doubt."""
    first, second, eps = boxes.value[:, :2], boxes.value[:, 2:], precision(FLOAT32).eps
    if not np.all(np.abs(boxes.value) + boxes.radii < 1e15) or (centred and np.any(second < 0)):
        raise Undefined("a box is open, has a negative size, or has an area beyond float32")
    low, high = (first - second / 2, first + second / 2) if centred else np.sort([first, second], 0)
    error = 3 * boxes.radii.max(initial=0.0) + 2 * eps * np.abs(boxes.value).max(initial=0.0)
    gaps = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)

    def ratio(shift: float) -> Array:
        shared, area = np.maximum(gaps + shift, 0.0).prod(-1), np.maximum(high - low - shift, 0.0).prod(-1)
        return np.where(shared > 0, shared / np.maximum(area[:, None] + area - shared, shared), 0.0)

    if boxes.is_exact and np.all((boxes.value * 8 % 1 == 0) & (np.abs(boxes.value) < 128)):
        # Every area is exact, so that only the quotient rounds, and a ratio that equals the limit is kept.
        return ratio(0.0).astype(FLOAT32) > limit, np.zeros(gaps.shape[:2], bool)
    exceeds = ratio(-error) * (1 - 8 * eps) > limit
    return exceeds, ~exceeds & (ratio(error) * (1 + 8 * eps) > limit)


def _suppression_limits(
    most: Tensor | None = None, overlap: Tensor | None = None, least: Tensor | None = None
) -> tuple[int, float, float]:
    count, limit = (0 if each is None else each.exactly().item() for each in (most, overlap))
    if count < 0 or not 0 <= limit <= 1:
        raise Undefined(f"a limit of {count} boxes or an overlap of {limit} is out of range")
    return count, limit, -np.inf if least is None else least.exactly().item()


@operator("NonMaxSuppression", suppression_shape, since=10)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    overlap: Tensor | None = None,
    least: Tensor | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    count, limit, cutoff = _suppression_limits(most, overlap, least)
    if not np.all(np.abs(scores.value - cutoff) > scores.radii):
        raise Undefined("a score is open, or on the threshold")
    rows, doubts = [], []
    for batch in range(boxes.shape[0]):
        exceeds, doubtful = _overlaps(boxes[batch], limit, center_point_box)
        for kind in range(scores.shape[1]):
            score, radius = scores.value[batch, kind], scores[batch, kind].radii
            left = score > cutoff
            for _ in range(min(count, len(left))):
                if not left.any():
                    break
                best = np.where(left, score, -np.inf).argmax()
                left[best] = False
                rivals = left & (score + radius >= score[best] - radius[best])
                twins = (boxes.value[batch] == boxes.value[batch, best]).all(-1) & exceeds[best]
                if np.any(rivals & ~twins) or np.any(left & doubtful[best]):
                    raise Undefined("scores tie, or an overlap is on the threshold, so the number of boxes is open")
                rows.append((batch, kind, best))
                doubts.append((False, False, rivals.any()))
                left &= ~exceeds[best]
    return Tensor(np.array(rows).reshape(-1, 3), INT64).opened(np.reshape(doubts, (-1, 3)))


def suppression_with_ties(
    boxes: Tensor, scores: Tensor, *limits: Tensor | None, center_point_box: int, picked: Array | None
) -> Tensor:
    """Where scores tie, or a score or an overlap is on its threshold, it follows `picked`."""
    count, limit, cutoff = _suppression_limits(*limits)
    if np.isnan(scores.value).any():
        raise Undefined("a score is NaN")
    theirs = picked if picked is not None and picked.shape[1:] == (3,) else np.zeros((0, 3), INT64)
    rows, places = [], np.arange(boxes.shape[1])
    for batch in range(boxes.shape[0]):
        exceeds, doubtful = _overlaps(boxes[batch], limit, center_point_box)
        for kind in range(scores.shape[1]):
            order = theirs[(theirs[:, 0] == batch) & (theirs[:, 1] == kind), 2].tolist()
            score, is_picked = scores.value[batch, kind], np.isin(places, order)
            left = (score > cutoff) | ((score == cutoff) & is_picked)
            for turn in range(min(count, len(left))):
                if not left.any():
                    break
                tied = places[left & (score == score[left].max())]
                best = next((each for each in order[turn : turn + 1] if each in tied), tied[0])
                rows.append((batch, kind, best))
                left &= ~exceeds[best] & (is_picked | ~doubtful[best]) & (places != best)
    return Tensor(np.array(rows).reshape(-1, 3), INT64)


note("NonMaxSuppression", break_ties=suppression_with_ties)
