"""Ensembles of decision trees, whose thresholds are values that the input holds, or lie just beside them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOAT64, DType
from ...engine.numerics.scores import TRANSFORMS
from ...engine.ops.ml_trees import AGGREGATES, MODES
from ..builder import Ref
from ..classical import features, keys, listed, transform, weights
from ..nodes import Builder, generator


@dataclass
class _Branch:
    feature: int
    mode: int
    split: float
    on_missing: int
    children: list["_Branch | None"] = field(default_factory=list)
    """The true one and the false one. None is a leaf."""


def _input(g: Builder) -> Ref:
    x = features(g, g.choice(("moderate", "moderate", "any")))
    if g.nodes or not x.tensor.is_float or not g.chance(0.4):
        return x
    return g.given(np.where(g.rng().random(x.shape) < 0.3, np.nan, x.tensor.value).astype(x.dtype))


def _forest(g: Builder, x: Ref, dtype: DType, modes: int) -> list[_Branch]:
    """Thresholds have this dtype. Real forests mostly use one mode, which runtimes have a faster path for."""
    usual, is_mixed, has_missing = g.integer(0, modes - 1) if g.chance() else 0, g.chance(0.3), g.chance(0.4)

    def branch(depth: int) -> _Branch:
        feature = g.integer(0, x.shape[1] - 1)
        column = x.tensor.value[:8, feature].astype(FLOAT64)
        split = np.array(g.choice(column[np.abs(column) < 6e4].tolist() or [0.0]), dtype)
        if g.chance(0.3):
            split = np.nextafter(split, np.array(g.choice((-np.inf, np.inf)), dtype)) if split else split + 0.5
        made = _Branch(
            feature, g.integer(0, modes - 1) if is_mixed else usual, float(split), has_missing and g.chance()
        )
        made.children = [branch(depth - 1) if depth and g.chance(0.6) else None for _ in range(2)]
        return made

    # Runtimes share out the trees among threads only from 80 on.
    return [branch(g.integer(0, 2)) for _ in range(g.choice((81, 3)) if g.longs else g.integer(1, 3))]


def _scale(name: str | None, trees: int) -> tuple[float, float]:
    """Of a leaf's weight. A probit needs scores between 0 and 1."""
    return (0.1 / trees, 0.9 / trees) if name == "PROBIT" else (-2.0, 2.0)


def _listed_attributes(
    g: Builder, x: Ref, votes: str, targets: int, name: str | None, is_share: bool
) -> dict[str, Any]:
    is_double = g.has("nodes_values_as_tensor") and x.dtype == FLOAT64 and g.chance()
    forest, is_sparse = _forest(g, x, FLOAT64 if is_double else FLOAT32, len(MODES) - 1), g.chance(0.4)
    nodes: list[tuple[Any, ...]] = []
    ballots: list[tuple[int, int, int]] = []
    for tree, root in enumerate(forest):
        queue: list[_Branch | None] = [None if tree and g.chance(0.1) else root]
        for at, node in enumerate(queue):
            if node:
                nodes.append(
                    (tree, at, node.feature, MODES[node.mode], node.split, len(queue), len(queue) + 1, node.on_missing)
                )
                queue += node.children
            else:
                nodes.append((tree, at, 0, "LEAF", 0.0, 0, 0, 0))
                ballots += [(tree, at, each) for each in ([g.integer(0, targets - 1)] if is_sparse else range(targets))]
    names = (
        "treeids",
        "nodeids",
        "featureids",
        "modes",
        "values",
        "truenodeids",
        "falsenodeids",
        "missing_value_tracks_true",
    )
    attributes: dict[str, Any] = {f"nodes_{each}": list(column) for each, column in zip(names, zip(*nodes))}
    attributes |= {votes + each: list(column) for each, column in zip(("treeids", "nodeids", "ids"), zip(*ballots))}
    attributes[f"{votes}weights"] = weights(g, len(ballots), *_scale("PROBIT" if is_share else name, len(forest)))
    attributes["base_values"] = weights(g, targets) if name != "PROBIT" and not is_share and g.chance(0.4) else None
    if not any(attributes["nodes_missing_value_tracks_true"]) and not g.chance(0.3):
        del attributes["nodes_missing_value_tracks_true"]
    for each in ("nodes_values", f"{votes}weights", "base_values") if is_double else ():
        if values := attributes.pop(each):
            attributes[f"{each}_as_tensor"] = np.array(values, FLOAT64)
    return attributes | {"post_transform": name}


@generator("ai.onnx.ml::TreeEnsembleRegressor")
def tree_regressor(g: Builder) -> None:
    x, targets = _input(g), g.choice((1, 1, 2, 3))
    attributes = _listed_attributes(g, x, "target_", targets, transform(g), False)
    g.emit(x, n_targets=targets, aggregate_function=g.maybe(*AGGREGATES), **attributes)


@generator("ai.onnx.ml::TreeEnsembleClassifier")
def tree_classifier(g: Builder) -> None:
    x, columns = _input(g), g.choice((3, 1, 1, 2, 4))
    name = g.maybe("NONE", "LOGISTIC", "LOGISTIC") if columns == 1 else transform(g)
    attributes = _listed_attributes(g, x, "class_", columns, name, name != "LOGISTIC" and g.chance(0.6))
    g.emit(x, outputs=2, **listed("classlabels_", keys(g, g.dtype("T2"), max(columns, 2))), **attributes)


@generator("ai.onnx.ml::TreeEnsemble", since=5)
def tree_ensemble(g: Builder) -> None:
    x, targets, name = _input(g), g.choice((1, 1, 2, 3)), transform(g)
    branches, leaves = _forest(g, x, x.dtype, len(MODES)), 0
    roots, references, members = list(range(len(branches))), list[tuple[int, int]](), list[float]()
    for node in branches:
        for child in node.children:
            references.append((len(branches), 0) if child else (leaves, 1))
            branches += [child] if child else []
            leaves += not child
        if MODES[node.mode] == "BRANCH_MEMBER":
            members += [*dict.fromkeys([node.split, *g.permutation((1.0, 2.0, -1.0, 40.0))[: g.integer(0, 3)]]), np.nan]
    (true_ids, true_leaves), (false_ids, false_leaves) = zip(*references[::2]), zip(*references[1::2])
    on_missing = [node.on_missing for node in branches]
    g.emit(
        x,
        tree_roots=roots,
        nodes_featureids=[node.feature for node in branches],
        nodes_modes=np.array([node.mode for node in branches], np.uint8),
        nodes_splits=np.array([node.split for node in branches], x.dtype),
        nodes_truenodeids=true_ids,
        nodes_trueleafs=true_leaves,
        nodes_falsenodeids=false_ids,
        nodes_falseleafs=false_leaves,
        nodes_missing_value_tracks_true=on_missing if any(on_missing) or g.chance(0.3) else None,
        membership_values=np.array(members, x.dtype) if members else None,
        leaf_targetids=g.rng().integers(0, targets, leaves),
        leaf_weights=np.array(weights(g, leaves, *_scale(name, len(roots))), x.dtype),
        n_targets=targets,
        aggregate_function=g.maybe(*range(len(AGGREGATES))),
        post_transform=name and TRANSFORMS.index(name),
    )
