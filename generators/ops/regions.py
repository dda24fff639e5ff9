"""Operators over boxes: RoiAlign, MaxRoiPool and NonMaxSuppression."""

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT64, Array
from ..builder import Ref
from ..nodes import Builder, generator
from ..sliding import image


def _regions(g: Builder, x: Ref, scale: float | None, *, whole: bool) -> tuple[Array, Array]:
    """Images and corners. Most regions lie in their image, some reach out of it, and a few are a line or a point."""
    count, rng = g.dim() if x.shape[0] else 0, g.rng()
    reach = g.choice((0, 0, 0, 2))
    corners = np.sort(rng.uniform(-reach, np.array(x.shape[:1:-1]) - 1 + reach + 0.4, (count, 2, 2)), 1)
    corners = corners.round() if whole else corners
    return rng.integers(0, max(x.shape[0], 1), count), corners.reshape(count, 4) / (scale or 1)


@generator("RoiAlign", since=10)
def roi_align(g: Builder) -> None:
    x, scale = image(g, "finite", (2,), hollow=False), g.maybe(1.0, 0.5, 0.0625, 0.3, 2.0)
    images, corners = _regions(g, x, scale, whole=g.chance(0.25))
    transformation = g.maybe("half_pixel", "output_half_pixel") if g.version >= 16 else None
    g.emit(
        x,
        g.given(corners.astype(x.dtype)),
        g.given(images.astype(INT64)),
        mode=g.maybe("avg", "avg", "max"),
        output_height=g.maybe(1, 2, 3),
        output_width=g.maybe(1, 2, 3, 5),
        sampling_ratio=g.maybe(0, 1, 2, 3),
        spatial_scale=scale,
        coordinate_transformation_mode=transformation,
    )


@generator("MaxRoiPool")
def max_roi_pool(g: Builder) -> None:
    x, scale = image(g, "any", (2,), hollow=False), g.maybe(1.0, 0.5, 0.0625, 0.3, 2.0)
    images, corners = _regions(g, x, scale, whole=g.chance())
    rois = g.given(np.column_stack([images, corners]).astype(x.dtype))
    g.emit(x, rois, pooled_shape=[g.integer(1, 3), g.integer(1, 4)], spatial_scale=scale)


@generator("NonMaxSuppression", since=10)
def non_max_suppression(g: Builder) -> None:
    def new_boxes() -> Ref:
        corners = g.rng().uniform(0.25, 4, (min(g.dim(), 3), g.width(most=33, longest=384), 4))
        return g.given((corners.round() if g.chance(0.3) else corners).astype(FLOAT32))

    earlier = g.nodes and g.existing(lambda ref: ref.dtype == FLOAT32 and ref.shape[2:] == (4,), "moderate")
    boxes = g.choice(earlier) if earlier else new_boxes()
    shape = (boxes.shape[0], min(g.dim(), 3), boxes.shape[1])
    scores = g.given(g.rng().uniform(g.choice((0, -1)), 1, shape).astype(FLOAT32))
    # The text asks for scalars, and the node tests give vectors of one.
    wrap = (1,) if g.chance() else ()
    most = g.choice((2, 1, 3, 5, 100, 2**63 - 1, 0)) if g.chance(0.95) else None
    overlap, least = g.maybe(0.5, 0.0, 0.1, 0.25, 0.7, 1.0), g.maybe(0.0, 0.4, -0.5, 0.8)
    g.emit(
        boxes,
        scores,
        max_output_boxes_per_class=None if most is None else np.full(wrap, most, INT64),
        iou_threshold=None if overlap is None else np.full(wrap, overlap, FLOAT32),
        score_threshold=None if least is None else np.full(wrap, least, FLOAT32),
        center_point_box=g.flag() if np.all(boxes.tensor.value >= 0) else g.maybe(0),
    )
