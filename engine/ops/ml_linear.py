"""Linear models and support vector machines. The formulas of the latter are libsvm's, as converters rely on."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_flags, divide_exactly
from ..ir.dims import Dim, Shape
from ..ir.dtypes import FLOAT32, Array
from ..ir.graph import TensorType
from ..numerics import bounds, scores
from ..numerics.scores import constants
from ..numerics.tensor import Tensor, stack
from ..registry import operator
from .casts import converted
from .products import biased

KERNELS = ("LINEAR", "POLY", "RBF", "SIGMOID")
_LEAST_CHANCE, _COUPLING_TOLERANCE = 1e-7, 0.005


def _rows(x: Tensor) -> Tensor:
    return converted(scores.as_rows(x), FLOAT32)


def _checked_rows(x: TensorType, weights: tuple[float, ...] | None, count: int, transform: str) -> Dim:
    """`weights` are `count` vectors as long as a row."""
    scores.check_transform(transform)
    rows, features = scores.rows_and_features(x)
    require(weights and count > 0, "the model has no weights")
    agree(features, divide_exactly(len(weights or ()), count, "the weights over their vectors"), "the features")
    return rows


def _affine(x: Tensor, weights: tuple[float, ...], intercepts: tuple[float, ...] | None) -> Tensor:
    rows = _rows(x)
    matrix = constants(weights, -1, rows.shape[1]).transpose(1, 0)
    return biased(bounds.matmul(rows, matrix), constants(intercepts, -1) if intercepts else None, rows.shape[1])


def linear_regressor_shape(
    x: TensorType, *, coefficients: Any, intercepts: Any, targets: int, post_transform: str
) -> Shape:
    require(not intercepts or len(intercepts) == targets, f"{targets} targets need as many intercepts")
    return _checked_rows(x, coefficients, targets, post_transform), targets


@operator("ai.onnx.ml::LinearRegressor", linear_regressor_shape)
def linear_regressor(x: Tensor, *, coefficients: Any, intercepts: Any, post_transform: str) -> Tensor:
    return scores.transformed(_affine(x, coefficients, intercepts), post_transform)


def linear_classifier_types(x: TensorType, **attributes: Any) -> list[TensorType]:
    check_flags(multi_class=attributes["multi_class"])
    labels = scores.class_labels(attributes)
    count = len(attributes["intercepts"] or labels)
    require(len(labels) >= 2 and len(labels) == max(count, 2), f"{count} intercepts do not fit {len(labels)} classes")
    rows = _checked_rows(x, attributes["coefficients"], count, attributes["post_transform"])
    return [TensorType(labels.dtype, (rows,)), TensorType(FLOAT32, (rows, len(labels)))]


@operator("ai.onnx.ml::LinearClassifier", linear_classifier_types)
def linear_classifier(x: Tensor, **attributes: Any) -> list[Tensor]:
    labels, transform = scores.class_labels(attributes), attributes["post_transform"]
    raw = _affine(x, attributes["coefficients"], attributes["intercepts"])
    if raw.shape[1] == 1:
        return scores.classified_by_one(raw[:, 0], labels, transform)
    return scores.classified(raw, labels, transform)


def _check_kernel(attributes: Mapping[str, Any]) -> None:
    kind, parameters = attributes["kernel_type"], attributes["kernel_params"] or ()
    require(kind in KERNELS, f"kernel_type {kind!r} is not one of {', '.join(KERNELS)}")
    require(len(parameters) == 3 or (kind == "LINEAR" and not parameters), "kernel_params needs 3 numbers")


def _similarities(x: Tensor, attributes: Mapping[str, Any]) -> Tensor:
    """Of each row with each support vector."""
    rows, kind = _rows(x), attributes["kernel_type"]
    vectors = constants(attributes["support_vectors"], -1, rows.shape[1])
    gamma, offset, degree = attributes["kernel_params"] or (0.0, 0.0, 0.0)
    if kind == "RBF":
        gaps = (bounds.sub(rows[at], vectors) for at in range(rows.shape[0]))
        squares = [bounds.total(bounds.mul(each, each), 1) for each in gaps]
        return bounds.exp(bounds.mul(stack(squares), -gamma)) if squares else constants(None, 0, vectors.shape[0])
    products = bounds.matmul(rows, vectors.transpose(1, 0))
    if kind == "LINEAR":
        return products
    inner = bounds.add(bounds.mul(products, gamma), offset)
    if kind == "SIGMOID":
        return bounds.tanh(inner)
    if degree % 1 or degree < 1:
        raise Undefined(f"a polynomial cannot have the degree {degree}")
    return bounds.pointwise(lambda value: value**degree, inner, bounds.FUNCTION_ULPS + degree, turns=[0.0])


def svm_regressor_shape(x: TensorType, **attributes: Any) -> Shape:
    _check_kernel(attributes)
    check_flags(one_class=attributes["one_class"])
    count, transform = attributes["n_supports"], attributes["post_transform"]
    require(len(attributes["rho"] or ()) == 1, "rho needs one number")
    if not count:
        require(attributes["kernel_type"] == "LINEAR", "only a linear model can do without support vectors")
        return _checked_rows(x, attributes["coefficients"], 1, transform), 1
    require(len(attributes["coefficients"] or ()) == count, "each support vector needs a coefficient")
    return _checked_rows(x, attributes["support_vectors"], count, transform), 1


@operator("ai.onnx.ml::SVMRegressor", svm_regressor_shape)
def svm_regressor(x: Tensor, **attributes: Any) -> Tensor:
    features = _similarities(x, attributes) if attributes["n_supports"] else x
    y = _affine(features, attributes["coefficients"], attributes["rho"])
    if attributes["one_class"]:
        y = Tensor(np.where(y.value > 0, 1.0, -1.0), FLOAT32).opened(~(np.abs(y.value) > y.radii))
    return scores.transformed(y, attributes["post_transform"])


def svm_classifier_types(x: TensorType, **attributes: Any) -> list[TensorType]:
    _check_kernel(attributes)
    labels, counts = scores.class_labels(attributes), attributes["vectors_per_class"] or ()
    pairs = len(labels) * (len(labels) - 1) // 2
    if not counts:
        raise Undefined("without support vectors, nothing says what the coefficients mean")
    require(pairs and len(counts) == len(labels) and min(counts) > 0, "each of two or more classes needs vectors")
    lengths = [len(attributes[name] or ()) for name in ("coefficients", "rho", "prob_a", "prob_b")]
    require(lengths[:2] == [sum(counts) * (len(labels) - 1), pairs], "coefficients or rho have the wrong length")
    require(lengths[2] == lengths[3] in (0, pairs), "prob_a and prob_b need a number for each pair of classes")
    rows = _checked_rows(x, attributes["support_vectors"], sum(counts), attributes["post_transform"])
    return [
        TensorType(labels.dtype, (rows,)),
        TensorType(FLOAT32, (rows, len(labels) if lengths[2] else max(pairs, 2))),
    ]


def _coupled(wins: Tensor, classes: int) -> Tensor:
    """The chance of each class, from that of winning each pair: the second method of Wu, Lin and Weng.

    libsvm iterates until the gradient is level to a tolerance, and the radius covers whatever that leaves.
    """
    first, second = np.triu_indices(classes, 1)
    is_open = ~np.isfinite(wins.value + wins.radii).all(1, keepdims=True)
    odds = np.zeros((wins.shape[0], classes, classes))
    odds[:, first, second] = np.clip(np.where(is_open, 0.5, wins.value), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    odds[:, second, first] = 1 - odds[:, first, second]
    system = np.ones((len(odds), classes + 1, classes + 1))
    system[:, :-1, :-1] = np.eye(classes) * np.square(odds).sum(1)[:, None] - odds * odds.swapaxes(1, 2)
    system[:, -1, -1] = 0
    inverse = np.linalg.pinv(system)[:, :-1]
    slack = _COUPLING_TOLERANCE / classes + 4 * classes * (wins.radii.max(1, keepdims=True) + 1e-6)
    return Tensor(inverse[..., -1], FLOAT32, np.abs(inverse[..., :-1]).sum(2) * slack).opened(is_open)


def _elected(margins: Tensor, labels: Array) -> Tensor:
    """A positive margin is a vote for the first class of its pair."""
    first, second = (np.eye(len(labels))[each] for each in np.triu_indices(len(labels), 1))
    is_first, is_second = margins.value > margins.radii, margins.value < -margins.radii
    least, most = is_first @ first + is_second @ second, ~is_second @ first + ~is_first @ second
    likely = (margins.value > 0) @ first + ~(margins.value > 0) @ second
    return scores.label_of(labels, likely.argmax(1), most >= least.max(1, keepdims=True))


@operator("ai.onnx.ml::SVMClassifier", svm_classifier_types)
def svm_classifier(x: Tensor, **attributes: Any) -> list[Tensor]:
    labels, transform = scores.class_labels(attributes), attributes["post_transform"]
    owners = np.repeat(np.arange(len(labels)), attributes["vectors_per_class"])
    duals = np.reshape(attributes["coefficients"], (len(labels) - 1, -1))
    pairs = combinations(range(len(labels)), 2)
    weights = np.concatenate(
        [np.where(owners == i, duals[j - 1], 0) + np.where(owners == j, duals[i], 0) for i, j in pairs]
    )
    margins = _affine(_similarities(x, attributes), tuple(weights), attributes["rho"])
    label = _elected(margins, labels)
    if attributes["prob_a"]:
        logits = bounds.add(
            bounds.mul(margins, constants(attributes["prob_a"], -1)), constants(attributes["prob_b"], -1)
        )
        return [label, scores.transformed(_coupled(bounds.sigmoid(bounds.negate(logits)), len(labels)), transform)]
    if len(labels) == 2:
        return [label, scores.classified_by_one(margins[:, 0], labels, transform)[1]]
    return [label, scores.transformed(margins, transform)]


for _name in ("LinearRegressor", "LinearClassifier", "SVMRegressor", "SVMClassifier"):
    note(f"ai.onnx.ml::{_name}", holds_model=True)
