"""Softmax, LogSoftmax and Hardmax, and the losses that are built on them."""

import numpy as np

from ..nodes import Builder, generator


@generator("Softmax", "LogSoftmax", "Hardmax")
def softmax(g: Builder) -> None:
    x = g.operand(1)
    default_fits = g.version >= 13 or x.rank > 1
    g.emit(x, axis=g.axis(x.rank, negative=g.version >= 11) if not default_fits or g.chance(0.7) else None)


@generator("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        batch, *rest = g.shape(1, 3)
        return batch, g.width(zero=False, most=33), *rest

    scores = g.operand(2, 4, g.choice(("finite", "finite", "any")), shape=shape, fits=lambda dims: dims[1] > 0)
    batch, classes, *rest = scores.shape
    rng = g.rng()
    labels = rng.integers(0, classes, (batch, *rest))
    ignored = g.maybe(None, classes - 1, 0, -1, -100, classes) if labels.size > 1 or g.chance(0.2) else None
    if ignored is not None:
        labels = np.where(rng.random(labels.shape) < 0.25, ignored, labels)
    target = g.given(labels.astype(g.dtype("Tind")))
    weights = g.tensor(scores.dtype, (classes,), g.choice(("positive", "moderate"))) if g.chance() else None
    outputs = g.integer(1, len(g.signature.outputs))
    g.emit(scores, target, weights, outputs=outputs, reduction=g.maybe("none", "sum", "mean"), ignore_index=ignored)
