"""Linear models and support vector machines."""

from typing import Any

from ...engine.ops.ml_linear import KERNELS
from ..builder import Ref
from ..classical import features, keys, listed, transform, weights
from ..nodes import Builder, generator


def _linear(g: Builder, x: Ref, count: int, name: str | None) -> dict[str, Any]:
    """A probit needs scores between 0 and 1."""
    reach, intercepts = (0.02, (0.3, 0.7)) if name == "PROBIT" else (2.0, (-2.0, 2.0))
    coefficients = [each * reach for each in weights(g, count * x.shape[1], -1, 1)]
    return {"coefficients": coefficients, "intercepts": weights(g, count, *intercepts), "post_transform": name}


@generator("ai.onnx.ml::LinearRegressor")
def linear_regressor(g: Builder) -> None:
    x, targets = features(g), g.choice((1, 1, 2, 3))
    attributes = _linear(g, x, targets, transform(g))
    if g.chance(0.2):
        del attributes["intercepts"]
    g.emit(x, targets=targets if targets > 1 else g.maybe(1), **attributes)


@generator("ai.onnx.ml::LinearClassifier")
def linear_classifier(g: Builder) -> None:
    x, count = features(g), g.choice((3, 2, 2, 1, 4))
    attributes = _linear(g, x, count, g.maybe("LOGISTIC") if count == 1 else transform(g))
    labels = listed("classlabels_", keys(g, g.dtype("T2"), max(count, 2)), "ints")
    g.emit(x, outputs=2, multi_class=g.flag(), **labels, **attributes)


def _kernel(g: Builder, x: Ref, vectors: int) -> dict[str, Any]:
    kind = g.maybe(*KERNELS, "RBF")
    parameters = [g.choice((0.5, 0.1, 1.0)), g.choice((0.0, 1.0, -0.5)), g.choice((2.0, 3.0, 1.0, 4.0))]
    return {
        "kernel_type": kind,
        "kernel_params": parameters if kind not in (None, "LINEAR") or g.chance(0.8) else None,
        "support_vectors": weights(g, vectors * x.shape[1]),
    }


@generator("ai.onnx.ml::SVMRegressor")
def svm_regressor(g: Builder) -> None:
    x, count = features(g), g.choice((1, 2, 3, 5, 0))
    g.emit(
        x,
        n_supports=count or g.maybe(0),
        coefficients=weights(g, count or x.shape[1]),
        rho=weights(g, 1),
        one_class=g.flag() if g.chance(0.4) else None,
        post_transform=transform(g) if g.chance(0.3) else None,
        **(_kernel(g, x, count) if count else {"kernel_params": [0.0] * 3}),
    )


@generator("ai.onnx.ml::SVMClassifier")
def svm_classifier(g: Builder) -> None:
    x, counts = features(g), [g.integer(1, 2) for _ in range(g.choice((3, 2, 2, 4)))]
    pairs, has_chances = len(counts) * (len(counts) - 1) // 2, g.chance(0.4)
    g.emit(
        x,
        outputs=2,
        vectors_per_class=counts,
        coefficients=weights(g, sum(counts) * (len(counts) - 1)),
        rho=weights(g, pairs),
        prob_a=weights(g, pairs, -3, -0.5) if has_chances else None,
        prob_b=weights(g, pairs, -0.5, 0.5) if has_chances else None,
        post_transform=transform(g) if g.chance(0.4) else None,
        **listed("classlabels_", keys(g, g.dtype("T2"), len(counts)), "ints"),
        **_kernel(g, x, sum(counts)),
    )
