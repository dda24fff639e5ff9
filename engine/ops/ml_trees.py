"""Ensembles of decision trees."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..facts import note
from ..ir.dims import Dim, Shape, at_most
from ..ir.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, accumulator, precision
from ..ir.graph import Node, TensorType
from ..limits import check_size
from ..numerics import bounds, scores
from ..numerics.tensor import Tensor
from ..registry import operator

MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_RELATIONS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)
_MEMBER = MODES.index("BRANCH_MEMBER")


class Forest(NamedTuple):
    """A reference from 0 up is to a branch, and ~n to leaf n."""

    roots: Array
    features: Array
    modes: Array
    splits: Array
    children: Array
    """For each branch, the false one and the true one."""
    on_missing: Array
    members: Mapping[int, Array]
    leaves: Array
    targets: Array
    weights: Array
    """These three have an entry for each vote."""


def _lists(attributes: Mapping[str, Any], prefix: str, *names: str) -> list[Array]:
    """Equally long. One of floats may be given as a tensor."""
    given = [attributes.get(f"{prefix}{name}_as_tensor") for name in names]
    given = [attributes[prefix + name] if each is None else each for name, each in zip(names, given)]
    arrays = [np.asarray(() if each is None else each).reshape(-1) for each in given]
    require(len(set(map(len, arrays))) == 1 and len(arrays[0]), f"the attributes {prefix}* need one length above 0")
    return arrays


def _on_missing(attributes: Mapping[str, Any], count: int) -> Array:
    flags = attributes["nodes_missing_value_tracks_true"] or (0,) * count
    require(
        len(flags) == count and set(flags) <= {0, 1}, "nodes_missing_value_tracks_true needs a 0 or 1 for each node"
    )
    return np.array(flags, bool)


def _listed_forest(attributes: Mapping[str, Any], votes: str) -> Forest:
    """From the attributes of the classifier and the regressor, which list branches and leaves together."""
    names = ("treeids", "nodeids", "featureids", "modes", "values", "falsenodeids", "truenodeids")
    trees, ids, features, modes, splits, *sides = _lists(attributes, "nodes_", *names)
    require(set(modes.tolist()) <= {*MODES[:_MEMBER], "LEAF"}, "nodes_modes holds an unknown mode")
    is_leaf, at = modes == "LEAF", np.arange(len(ids))
    references = dict(zip(zip(trees.tolist(), ids.tolist()), np.where(is_leaf, ~at, at).tolist()))
    require(len(references) == len(ids), "a node of a tree is listed twice")

    def found(tree_ids: Array, node_ids: Array) -> Array:
        try:
            return np.array([references[key] for key in zip(tree_ids.tolist(), node_ids.tolist())], INT64)
        except KeyError as error:
            raise InvalidModel(f"there is no node {error.args[0][1]} in tree {error.args[0][0]}") from None

    children = np.zeros((len(ids), 2), INT64)
    children[~is_leaf] = np.stack([found(trees[~is_leaf], side[~is_leaf]) for side in sides], 1)
    roots = np.setdiff1d(np.where(is_leaf, ~at, at), children[~is_leaf])
    firsts = np.unique(trees, return_index=True)[1]
    if sorted(np.where(roots < 0, ~roots, roots)) != sorted(firsts):
        raise Undefined("the first node of each tree, and no other, must be nobody's child")
    vote_trees, vote_ids, targets, weights = _lists(attributes, votes, "treeids", "nodeids", "ids", "weights")
    voters = found(vote_trees, vote_ids)
    require((voters < 0).all(), "a weight belongs to a node that is no leaf")
    if len(set(voters.tolist())) < is_leaf.sum() or len(set(zip(voters.tolist(), targets.tolist()))) < len(voters):
        raise Undefined("nothing says what a leaf gives that has no weight, or two for one target")
    codes = np.array([0 if mode == "LEAF" else MODES.index(mode) for mode in modes.tolist()])
    on_missing = _on_missing(attributes, len(ids))
    return Forest(
        roots, np.where(is_leaf, 0, features), codes, splits, children, on_missing, {}, ~voters, targets, weights
    )


def _indexed_forest(attributes: Mapping[str, Any]) -> Forest:
    """From those of TreeEnsemble."""
    names = ("featureids", "modes", "splits", "falsenodeids", "truenodeids", "falseleafs", "trueleafs")
    features, modes, splits, *sides = _lists(attributes, "nodes_", *names)
    targets, weights = _lists(attributes, "leaf_", "targetids", "weights")
    ids, are_leaves = np.stack(sides[:2], 1), np.stack(sides[2:], 1)
    require(modes.dtype == np.uint8 and modes.max() < len(MODES), "nodes_modes needs uint8 codes from 0 to 6")
    require(np.isin(are_leaves, (0, 1)).all(), "nodes_trueleafs and nodes_falseleafs hold only 0 and 1")
    require(((ids >= 0) & (ids < np.where(are_leaves, len(targets), len(modes)))).all(), "a child is out of range")
    roots = np.array(attributes["tree_roots"], INT64)
    require(roots.size and roots.min() >= 0 and roots.max() < len(modes), "a root is missing or out of range")
    listed = np.asarray(() if attributes["membership_values"] is None else attributes["membership_values"], FLOAT64)
    sets, askers = np.split(listed, np.flatnonzero(np.isnan(listed)) + 1), np.flatnonzero(modes == _MEMBER)
    require(len(sets) == len(askers) + 1 and not sets[-1].size, "each BRANCH_MEMBER needs a set that ends in NaN")
    children, members = np.where(are_leaves, ~ids, ids), dict(zip(askers.tolist(), sets))
    entered = np.concatenate([roots, children[children >= 0]])
    if len(np.unique(entered)) < len(entered):
        raise Undefined("a branch that is entered from two places is not part of a tree")
    on_missing = _on_missing(attributes, len(modes))
    return Forest(
        roots, features, modes, splits, children, on_missing, members, np.arange(len(targets)), targets, weights
    )


def _checked(forest: Forest, x: TensorType, targets: int | None) -> Dim:
    """Returns the number of rows."""
    require(x.rank == 2, f"X has rank {x.rank}, but needs rank 2")
    rows, features = x.shape
    require(
        targets and forest.targets.min() >= 0 and forest.targets.max() < targets, "a weight's target is out of range"
    )
    most = int(forest.features.max())
    require(forest.features.min() >= 0 and not at_most(features, most), f"the input has no feature {most}")
    return rows


def _decided(forest: Forest, at: Array, values: Array) -> Array:
    modes, splits = forest.modes[at], forest.splits[at].astype(FLOAT64)
    holds = np.choose(np.minimum(modes, _MEMBER - 1), [relation(values, splits) for relation in _RELATIONS])
    for branch in np.unique(at[modes == _MEMBER]).tolist():
        holds[at == branch] = np.isin(values[at == branch], forest.members[branch])
    return np.where(np.isnan(values), forest.on_missing[at], holds)


def _reached(forest: Forest, x: Tensor) -> tuple[Array, Array]:
    """The leaf of each row in each tree, and the rows in which some branch may go either way."""
    check_size("the leaves that are reached", x.shape[0] * len(forest.roots))
    values = x.value.astype(FLOAT64)
    # An integer is compared as a float, of either width.
    radii = x.radii + (0.0 if x.is_float else 2 * np.abs(values.astype(FLOAT32) - values))
    places, is_unsure = np.tile(forest.roots, (x.shape[0], 1)), np.zeros(x.shape[0], bool)
    for _ in range(len(forest.modes) + 1):
        rows, trees = np.nonzero(places >= 0)
        if not rows.size:
            return ~places, is_unsure
        at = places[rows, trees]
        value, radius = values[rows, forest.features[at]], radii[rows, forest.features[at]]
        is_near = ~(np.abs(value - forest.splits[at]) > radius) | (forest.modes[at] == _MEMBER)
        is_unsure[rows[(radius != 0) & is_near]] = True
        places[rows, trees] = forest.children[at, _decided(forest, at, value).astype(INT64)]
    raise InvalidModel("a tree has a circle")


def _votes(forest: Forest, x: Tensor, targets: int, how: str, dtype: DType) -> tuple[Tensor, Array]:
    """The score of each row and target, and whether it had no vote."""
    reached, is_unsure = _reached(forest, x)
    order, shape = np.argsort(forest.leaves, kind="stable"), (len(reached), targets)
    starts, ends = (np.searchsorted(forest.leaves[order], reached.ravel(), side) for side in ("left", "right"))
    counts = ends - starts
    check_size("the votes", max(int(counts.sum()), len(reached) * targets))
    votes = order[np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())]
    cells = np.repeat(np.arange(reached.size) // len(forest.roots), counts) * targets + forest.targets[votes]
    weights = forest.weights[votes].astype(FLOAT64)
    terms, sizes, value = (
        np.bincount(cells, w, shape[0] * targets).reshape(shape) for w in (None, abs(weights), weights)
    )
    eps, underflow, _ = precision(accumulator(dtype))
    radius = sizes * (terms + 1) * eps / 2 + terms * underflow
    if how in ("MIN", "MAX"):
        value = np.full(shape, np.nan)
        (np.fmin if how == "MIN" else np.fmax).at(value.reshape(-1), cells, weights)
        value, radius = np.where(terms > 0, value, 0.0), np.where(terms > 0, np.abs(value) * eps, np.inf)
    total = bounds.rounded(value, radius, dtype)
    total = bounds.div(total, Tensor(len(forest.roots), dtype)) if how == "AVERAGE" else total
    is_zero = (sizes == 0) & np.isfinite(radius)
    return bounds.where(is_zero, 0.0, total).opened(is_unsure[:, None]), terms == 0


def _bases(attributes: Mapping[str, Any], allowed: Sequence[int]) -> Array:
    given = attributes.get("base_values_as_tensor")
    bases = np.asarray((attributes["base_values"] or ()) if given is None else given, FLOAT64).reshape(-1)
    require(bases.size in (0, *allowed), f"there are {bases.size} base_values, for {allowed[0]} targets")
    return bases


def _based(votes: Tensor, bases: Array) -> Tensor:
    return bounds.add(votes, bounds.convert(Tensor(bases, FLOAT64), votes.dtype)) if bases.size else votes


def regressor_shape(x: TensorType, **attributes: Any) -> Shape:
    scores.check_transform(attributes["post_transform"])
    require(attributes["aggregate_function"] in AGGREGATES, "aggregate_function is unknown")
    rows = _checked(_listed_forest(attributes, "target_"), x, attributes["n_targets"])
    _bases(attributes, [attributes["n_targets"]])
    return rows, attributes["n_targets"]


@operator("ai.onnx.ml::TreeEnsembleRegressor", regressor_shape)
def tree_regressor(x: Tensor, **attributes: Any) -> Tensor:
    forest, targets = _listed_forest(attributes, "target_"), attributes["n_targets"]
    votes, _ = _votes(forest, x, targets, attributes["aggregate_function"], FLOAT32)
    return scores.transformed(_based(votes, _bases(attributes, [targets])), attributes["post_transform"])


def _has_one_score(forest: Forest, labels: Array) -> bool:
    """Converters write two classes so, with the second class's score under the id 0."""
    return len(labels) == 2 and len(np.unique(forest.targets)) == 1


def classifier_types(x: TensorType, **attributes: Any) -> list[TensorType]:
    scores.check_transform(attributes["post_transform"])
    forest, labels = _listed_forest(attributes, "class_"), scores.class_labels(attributes)
    rows = _checked(forest, x, len(labels))
    _bases(attributes, [len(labels), *[1] * _has_one_score(forest, labels)])
    return [TensorType(labels.dtype, (rows,)), TensorType(FLOAT32, (rows, len(labels)))]


@operator("ai.onnx.ml::TreeEnsembleClassifier", classifier_types)
def tree_classifier(x: Tensor, **attributes: Any) -> list[Tensor]:
    forest, labels = _listed_forest(attributes, "class_"), scores.class_labels(attributes)
    votes, is_silent = _votes(forest, x, len(labels), "SUM", FLOAT32)
    bases, transform = _bases(attributes, [len(labels), 1]), attributes["post_transform"]
    if not _has_one_score(forest, labels):
        return scores.classified(_based(votes, bases), labels, transform, is_silent)
    score = _based(votes[:, 0], bases[:1]).opened(forest.targets[0] or bases.size == 2)
    return scores.classified_by_one(score, labels, transform, is_share=forest.weights.min() >= 0)


def ensemble_shape(x: TensorType, **attributes: Any) -> Shape:
    require(0 <= attributes["post_transform"] < len(scores.TRANSFORMS), "post_transform is unknown")
    require(0 <= attributes["aggregate_function"] < len(AGGREGATES), "aggregate_function is unknown")
    for name in ("nodes_splits", "leaf_weights", "membership_values"):
        require(x.dtype is None or getattr(attributes[name], "dtype", x.dtype) == x.dtype, f"{name} needs X's type")
    return _checked(_indexed_forest(attributes), x, attributes["n_targets"]), attributes["n_targets"]


@operator("ai.onnx.ml::TreeEnsemble", ensemble_shape, since=5)
def tree_ensemble(x: Tensor, **attributes: Any) -> Tensor:
    how = AGGREGATES[attributes["aggregate_function"]]
    votes, _ = _votes(_indexed_forest(attributes), x, attributes["n_targets"], how, x.dtype)
    return scores.transformed(votes, scores.TRANSFORMS[attributes["post_transform"]])


note("ai.onnx.ml::TreeEnsemble ai.onnx.ml::TreeEnsembleClassifier ai.onnx.ml::TreeEnsembleRegressor", holds_model=True)


def _may_be_refused(node: Node, *_: object) -> bool:
    """A tensor stands in place of a list, and holds doubles. Runtimes take no node id past the number of nodes."""
    tensors = {name: each for name, each in node.attributes.items() if name.endswith("_as_tensor")}
    is_odd = any(
        each.dtype != FLOAT64 or name.removesuffix("_as_tensor") in node.attributes for name, each in tensors.items()
    )
    return is_odd or max(ids := node.attributes["nodes_nodeids"]) >= len(ids)


note("ai.onnx.ml::TreeEnsembleClassifier ai.onnx.ml::TreeEnsembleRegressor", may_be_refused=_may_be_refused)
