import numpy as np
import pytest
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine import InvalidModel

NOISE = f32(np.random.default_rng(0).standard_normal((1, 1, 16)))
ONE, ZERO, ONES = f32([1]), f32([0]), f32([1] * 16)
SKIP = "com.microsoft::SkipLayerNormalization"
STANDARDIZERS = {
    "layer": lambda x: computed("LayerNormalization", x, ONES),
    "skip": lambda x: computed(SKIP, x, 0 * x, ONES, epsilon=1e-5),
    "instance": lambda x: computed("InstanceNormalization", x, ONE, ZERO),
    "group": lambda x: computed("GroupNormalization", x, ONE, ZERO, num_groups=1),
    "batch": lambda x: computed("BatchNormalization", x, ONE, ZERO, ZERO, ONE, training_mode=1, outputs=3)[0],
}


@pytest.mark.parametrize("standardize", STANDARDIZERS.values(), ids=STANDARDIZERS)
def test_only_the_centred_variance_survives_a_large_mean(standardize):
    x = NOISE + np.float32(2000)
    deviations = x - x.mean()
    assert admits(standardize(x), deviations / np.sqrt((deviations**2).mean() + 1e-5))
    assert not admits(standardize(x), deviations / np.sqrt((x**2).mean() - x.mean() ** 2 + 1e-5))


@pytest.mark.parametrize(
    "normalize",
    [
        *STANDARDIZERS.values(),
        lambda x: computed("RMSNormalization", x, ONES),
        lambda x: computed("MeanVarianceNormalization", x, axes=(2,)),
        lambda x: computed("LpNormalization", x),
        lambda x: computed("LRN", x.reshape(1, 4, 4), size=3, alpha=1.0),
        lambda x: computed("Softmax", x),
        lambda x: computed("LogSoftmax", x),
    ],
)
def test_one_part_in_ten_thousand_is_caught(normalize):
    result = normalize(NOISE)
    assert admits(result, result.value)
    assert not admits(result, result.value * 1.0001)


def test_statistics_take_the_stash_type():
    x, scale = typed("b", "s", 8, dtype=np.float16), typed(8, dtype=np.float16)
    assert inferred("LayerNormalization", x, scale, axis=1, outputs=2) == "float16[b, s, 8] float32[b, 1, 1]"
    assert inferred("com.microsoft::LayerNormalization", x, scale, outputs=2) == "float16[b, s, 8] float16[b, s, 1]"
    assert inferred("SimplifiedLayerNormalization", x, typed(8), outputs=2) == "float32[b, s, 8] float32[b, s, 1]"


def test_the_simplified_skip_norm_takes_its_bias_third():
    operands = f32([[1, 2]]), f32([[1, 1]]), f32([1, 2]), f32([-1, 4])
    y, mean, inverse, summed = computed("com.microsoft::SkipSimplifiedLayerNormalization", *operands, outputs=4)
    assert admits(summed, [[1, 7]]) and admits(inverse, [[0.2]]) and admits(y, [[0.2, 2.8]])
    assert np.isinf(mean.radii).all()


def test_the_running_variance_is_the_population_one():
    operands = f32([1, 3]), ONE, ZERO, f32([10]), f32([5])
    _, mean, var = computed("BatchNormalization", *operands, training_mode=1, momentum=0.75, outputs=3)
    assert admits(mean, [8]) and admits(var, [4])
    assert not admits(var, [4.25])


@pytest.mark.parametrize(
    ("op", "flattened", "along_axis"),
    [
        ("Softmax", [0.25] * 4, [0.5] * 4),
        ("LogSoftmax", np.log([0.25] * 4), np.log([0.5] * 4)),
        ("Hardmax", [1, 0, 0, 0], [1, 1, 0, 0]),
    ],
)
def test_the_axis_flattens_before_opset_13(op, flattened, along_axis):
    x = np.zeros((1, 2, 2), np.float32)
    np.testing.assert_allclose(computed(op, x, axis=1, opset=12).value.ravel(), flattened)
    np.testing.assert_allclose(computed(op, x, axis=1, opset=13).value.ravel(), along_axis)


def test_log_softmax_keeps_unlikely_classes_finite():
    result = computed("LogSoftmax", f32([0, -200, -np.inf]))
    assert admits(result, [0, -200, -np.inf]) and not admits(result, [0, -np.inf, -np.inf])
    assert np.isinf(computed("LogSoftmax", f32([0, np.inf])).radii).all()


def test_a_zero_vector_has_zero_for_its_direction():
    assert not admits(computed("LpNormalization", f32([0, 0])), [np.nan, np.nan])


def test_an_even_lrn_window_reaches_forward():
    result = computed("LRN", f32([[[1], [2]]]), size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert admits(result, [[[0.2], [0.5]]])


def test_ignored_labels_count_for_nothing():
    operands = f32([[-1, -2], [np.nan, np.nan], [-5, -6]]), [1, -100, 0]
    assert computed("NegativeLogLikelihoodLoss", *operands, ignore_index=-100).value == 3.5
    each = computed("NegativeLogLikelihoodLoss", *operands, f32([2, 3]), ignore_index=-100, reduction="none")
    assert each.value.tolist() == [6, 0, 10]
    with pytest.raises(InvalidModel, match="out of range"):
        computed("NegativeLogLikelihoodLoss", *operands)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("LayerNormalization", [typed(2, 3), typed(3)], {"axis": 2}, "axis 2 is out of range"),
        ("LayerNormalization", [typed(1, 3), typed(2, 3)], {}, "does not broadcast"),
        ("LayerNormalization", [typed(3), typed(3)], {"stash_type": 11}, "stash_type is 11"),
        ("SimplifiedLayerNormalization", [typed(3), typed(3)], {"outputs": 3}, "at most 2"),
        (SKIP, [typed(2, 3, 4), typed(1, 4), typed(4)], {}, "skip has shape"),
        (SKIP, [typed(2, 0), typed(2, 0), typed(0)], {}, "are empty"),
        ("BatchNormalization", [typed(2, 3), *[typed(3)] * 4], {"outputs": 3}, "3 outputs"),
        ("BatchNormalization", [typed(2, 3), *[typed(2)] * 4], {}, "the scale has shape"),
        ("InstanceNormalization", [typed(2, 3), typed(3), typed(3)], {}, "rank 3 or more"),
        ("GroupNormalization", [typed(2, 3), typed(3), typed(3)], {"num_groups": 2}, "3 is not a multiple of 2"),
        ("LpNormalization", [typed(2)], {"p": 3}, "p is 3"),
        ("Softmax", [typed(2)], {"opset": 11}, "axis 1 is out of range"),
        ("SoftmaxCrossEntropyLoss", [typed(2, 3), typed(3, dtype=np.int64)], {}, "2 does not match 3"),
    ],
)
def test_refusals(op, operands, attributes, message):
    with pytest.raises(InvalidModel, match=message):
        inferred(op, *operands, **attributes)


def test_a_row_is_open_if_a_square_overflows_though_no_deviation_does():
    assert computed("LayerNormalization", f32([3e19]), f32([1])).radii == np.inf
    assert computed("LayerNormalization", f32([3e18]), f32([1])).radii < np.inf
