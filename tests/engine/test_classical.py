"""The operators of ai.onnx.ml, on values worked out by hand."""

import numpy as np
import pytest
from single_node import admits, computed, f32

from opdiff.engine.errors import InvalidModel, Undefined
from opdiff.engine.numerics.tensor import to_plain
from opdiff.harness.judging.compare import compare


def ml(op, *operands, version=3, **attributes):
    listed = {name: tuple(each) if isinstance(each, list) else each for name, each in attributes.items()}
    return computed(f"ai.onnx.ml::{op}", *operands, domain_opset=version, **listed)


def stump(mode="BRANCH_LEQ", votes="target", **changes):
    """On feature 0 against 0.5: 10 if true, and otherwise 20."""
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [0.5, 0.0, 0.0]}
    nodes |= {"modes": [mode, "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [10.0, 20.0]}
    return {f"nodes_{k}": v for k, v in nodes.items()} | {f"{votes}_{k}": v for k, v in leaves.items()} | changes


@pytest.mark.parametrize(
    ("mode", "holds"),
    {"LEQ": "110", "LT": "100", "GTE": "011", "GT": "001", "EQ": "010", "NEQ": "101"}.items(),
)
@pytest.mark.parametrize("tracks_true", [0, 1])
def test_a_branch_decides_on_its_threshold_and_on_nan(mode, holds, tracks_true):
    x = f32([[np.nextafter(f32(0.5), f32(0))], [0.5], [np.nextafter(f32(0.5), f32(1))], [np.nan]])
    attributes = stump(f"BRANCH_{mode}", nodes_missing_value_tracks_true=[tracks_true, 0, 0])
    y = ml("TreeEnsembleRegressor", x, n_targets=1, **attributes)
    assert y.judged == 4 and y.value.ravel().tolist() == [20 - 10 * int(each) for each in (*holds, tracks_true)]


def test_one_score_is_transformed_too():
    y = ml("TreeEnsembleRegressor", f32([[0]]), n_targets=1, **stump(base_values=[-10.0], post_transform="LOGISTIC"))
    assert admits(y, [[0.5]]) and not admits(y, [[0]])


def test_two_classes_with_one_score_as_converters_write_them():
    attributes = stump(votes="class", class_weights=[0.25, 0.75], classlabels_int64s=[7, 9])
    labels, chances = ml("TreeEnsembleClassifier", f32([[0], [1]]), outputs=2, **attributes)
    assert labels.value.tolist() == [7, 9] and admits(chances, [[0.75, 0.25], [0.25, 0.75]])


def test_a_tie_is_won_by_one_of_the_tied():
    attributes = {"coefficients": [1.0, 1.0, 0.0], "intercepts": [0.0] * 3, "classlabels_ints": [4, 5, 6]}
    label, _ = ml("LinearClassifier", f32([[1]]), outputs=2, **attributes)
    assert [admits(label, [each]) for each in (4, 5, 6)] == [True, True, False]


def test_a_margin_keeps_its_radius_beside_the_other_reading():
    attributes = {"coefficients": [0.1, 0.7], "intercepts": [0.3], "classlabels_ints": [0, 1]}
    _, scores = ml("LinearClassifier", f32([[1, 3]]), outputs=2, **attributes)
    off = np.nextafter(f32(2.5), f32(3))
    assert admits(scores, [[-off, off]]) and admits(scores, [[1 - off, off]]) and not admits(scores, [[0, off]])


def test_a_support_vector_machine_with_a_radial_kernel():
    kernel = {"kernel_type": "RBF", "kernel_params": [0.5, 0.0, 0.0], "support_vectors": [0.0, 0.0, 1.0, 2.0]}
    y = ml("SVMRegressor", f32([[1, 0]]), n_supports=2, coefficients=[2.0, -1.0], rho=[0.25], **kernel)
    right = 2 * np.exp(-0.5) - np.exp(-2) + 0.25
    assert admits(y, [[right]]) and not admits(y, [[right * 1.0001]])


@pytest.mark.parametrize("version", [2, 4])
def test_a_nan_key_is_found_and_a_missing_one_gets_the_default(version):
    table = {"keys_floats": [np.nan, 1.0], "values_int64s": [5, 6], "default_int64": 42}
    y = ml("LabelEncoder", f32([np.nan, 1, 2]), version=version, **table)
    assert y.is_exact and y.value.tolist() == [5, 6, 42]


def test_features_lie_along_the_last_axis():
    y = ml("Imputer", f32([[[0, 0], [3, 0]]]), imputed_value_floats=[8.0, 9.0])
    assert y.value.tolist() == [[[8, 9], [3, 9]]]


def test_maps_are_compared_by_key():
    maps = ml("ZipMap", f32([[1, 2]]), classlabels_strings=["é", "b"])
    assert to_plain(maps) == [{"é": 1, "b": 2}]
    answers = ([{"b": 2.0, "é": 1.0}], [{"é": 2.0, "b": 1.0}], [{"é": 1.0}], [])
    assert [compare(maps, each).verdict.is_finding for each in answers] == [False, True, True, True]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, InvalidModel),
        ({"nodes_featureids": [1, 0, 0]}, InvalidModel),
        ({"target_nodeids": [1, 1]}, Undefined),
        ({"target_ids": [0, 1]}, InvalidModel),
    ],
    ids=["a circle", "no such feature", "a leaf without a weight", "no such target"],
)
def test_a_malformed_tree_is_refused(changes, error):
    with pytest.raises(error):
        ml("TreeEnsembleRegressor", f32([[0]]), n_targets=1, **stump(**changes))


def test_a_tree_takes_rows_of_features():
    with pytest.raises(InvalidModel, match="rank"):
        ml("TreeEnsembleRegressor", f32([0]), n_targets=1, **stump())


def test_trees_do_not_share_a_branch():
    sides = {"nodes_truenodeids": [0], "nodes_trueleafs": [1], "nodes_falsenodeids": [0], "nodes_falseleafs": [1]}
    branch = {"nodes_featureids": [0], "nodes_modes": np.zeros(1, np.uint8), "nodes_splits": f32([1]), **sides}
    tree = {"version": 5, "n_targets": 1, "leaf_targetids": [0], "leaf_weights": f32([7]), **branch}
    assert admits(ml("TreeEnsemble", f32([[0]]), tree_roots=[0], **tree), f32([[7]]))
    with pytest.raises(Undefined):
        ml("TreeEnsemble", f32([[0]]), tree_roots=[0, 0], **tree)
