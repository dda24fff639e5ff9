"""Convolution, pooling, resampling, regions and signals: known values, what is open, refusals and formulas."""

import numpy as np
import pytest

from opdiff.engine.errors import InvalidModel, Undefined
from opdiff.engine.evaluate import evaluate_node
from opdiff.engine.inference.infer import infer_node
from opdiff.engine.ir.dims import substitute, symbol
from opdiff.engine.ir.graph import Graph, Model, Node, TensorType
from opdiff.engine.numerics.tensor import Tensor


def floats(values):
    return np.array(values, np.float32)


def image(values):
    return floats(values)[None, None]


def ones(*shape):
    return np.ones(shape, np.float32)


def build(op, inputs, opset, outputs, attributes):
    names = tuple("" if each is None else f"x{number}" for number, each in enumerate(inputs))
    node = Node(op, names, tuple(f"y{number}" for number in range(outputs)), attributes)
    return node, Model(Graph((node,), {}, {}), {"": opset})


def run(op, *inputs, opset=22, outputs=1, **attributes):
    node, model = build(op, inputs, opset, outputs, attributes)
    given = {name: x if isinstance(x, Tensor) else Tensor.of(x) for name, x in zip(node.inputs, inputs) if name}
    results = evaluate_node(node, model, given)
    return results[0] if outputs == 1 else results


def shape(op, *inputs, **attributes):
    types = [
        TensorType(np.dtype("float32"), x) if isinstance(x, tuple) else TensorType(x.dtype, x.shape, x)
        for x in (np.zeros(0, np.float32) if each is None else each for each in inputs)
    ]
    return infer_node(*build(op, inputs, 22, 1, attributes), types, {})[0][0].dims


def flat(tensor):
    """The values, with None for those that are open."""
    return [None if np.isinf(r) else v for v, r in zip(tensor.value.ravel().tolist(), tensor.radii.ravel())]


RAMP = image([1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"),
    [
        ("Conv", [RAMP, image([1, 10])], {"auto_pad": "SAME_UPPER", "dilations": (3,)}, [30, 41, 52, 3, 4]),
        ("Conv", [RAMP, image([1, 10])], {"auto_pad": "SAME_LOWER", "dilations": (3,)}, [20, 30, 41, 52, 3]),
        ("Conv", [ones(1, 0, 2), ones(1, 0, 1), floats([7])], {}, [7, 7]),
        ("Conv", [image([1, 1]), image([np.inf, 1])], {"pads": (1, 0)}, [None, None]),
        ("ConvTranspose", [image([1, 2]), image([1, 10, 100])], {"strides": (2,), "pads": (1, 0)}, [10, 102, 20, 200]),
        ("ConvTranspose", [image([1, 2]), image([3])], {"dilations": (2,), "output_padding": (1,)}, [3, 6, 0]),
        ("MaxPool", [-RAMP], {"kernel_shape": (2,), "strides": (2,), "ceil_mode": 1}, [-1, -3, -5]),
        ("MaxPool", [image([3])], {"kernel_shape": (1,), "pads": (1, 0)}, [None, 3]),
        ("MaxPool", [image([-np.inf, np.nan])], {"kernel_shape": (1,)}, [-np.inf, None]),
        ("AveragePool", [RAMP], {"kernel_shape": (2,), "dilations": (4,), "auto_pad": "SAME_UPPER"}, [3, 4, 3, 2, 3]),
        ("LpPool", [image([-3, 4, -1])], {"kernel_shape": (2,), "p": 1}, [7, 5]),
        ("Resize", [floats([1, 2]), None, floats([2])], {"mode": "linear"}, [1, 1.25, 1.75, 2]),
        ("Resize", [floats([1, 2, 3, 3]), None, floats([0.5])], {}, [1, 3]),
        ("Resize", [floats([1, 2]), floats([2])], {"opset": 10, "mode": "linear"}, [1, 1.5, 2, 2]),
        ("Resize", [floats([1, 1, 7, 1, 7, 1]), floats([1 / 3])], {"opset": 10}, [1, None]),
        ("Upsample", [floats([1, 2]), floats([2])], {"opset": 9}, [1, 1, 2, 2]),
        ("GridSample", [image([1, 2, 3, 4]), floats([[[-0.5], [0], [1.5]]])], {"mode": "nearest"}, [1, 3, 0]),
        ("GridSample", [image([2, 4]), floats([[[1.75], [np.nan]]])], {"padding_mode": "reflection"}, [3.5, None]),
        ("GridSample", [image([1, np.inf, 3, 4]), floats([[[-3], [3]]])], {"padding_mode": "border"}, [None, 4]),
        (
            "GridSample",
            [image([1, 9, 3]), floats([[[-1.2], [1.2]]])],
            {"mode": "cubic", "padding_mode": "border"},
            [1, 3],
        ),
        ("RoiAlign", [ones(1, 1, 3, 3), floats([[0.25, 0.25, 2, 2]]), np.array([0])], {"mode": "max"}, [1]),
        ("MaxRoiPool", [image([[1, 5, 2, 9]]), floats([[0, 2, 0, 5, 0]])], {"pooled_shape": (1, 2)}, [9, None]),
        ("DFT", [floats([[1], [2], [9]]), np.array(2)], {}, [3, 0, -1, 0]),
        ("DFT", [floats([[4, 0], [0, -2]]), np.array(4)], {"inverse": 1, "onesided": 1}, [1, 2, 1, 0]),
        ("STFT", [floats([[[1], [2]]]), np.array(1)], {}, [3, 0, -1, 0]),
        ("HannWindow", [np.array(1)], {}, [0]),
        ("HannWindow", [np.array(1)], {"periodic": 0}, [None]),
    ],
)
def test_known_values(op, inputs, attributes, expected):
    assert flat(run(op, *inputs, **attributes)) == pytest.approx(expected, abs=1e-12)


def test_max_pool_indices_follow_the_storage_order_and_leave_ties_open():
    x = floats([[[[1, 9, 2], [3, 4, 5]], [[7, 7, 0], [1, 2, 8]]]])
    assert flat(run("MaxPool", x, outputs=2, kernel_shape=(2, 2))[1]) == [1, 1, None, 11]
    assert flat(run("MaxPool", x, outputs=2, kernel_shape=(2, 2), storage_order=1)[1]) == [2, 2, None, 11]


def test_an_overhanging_average_admits_both_divisors():
    y = run("AveragePool", RAMP, kernel_shape=(2,), strides=(2,), ceil_mode=1, count_include_pad=1)
    assert abs(y.value[0, 0, 2] - 2.5) <= y.radii[0, 0, 2] >= abs(y.value[0, 0, 2] - 5)
    assert y.radii[0, 0, :2].max() < 1e-5


def test_an_open_pixel_opens_only_what_reads_it():
    x = Tensor(image([1, 2, 3, 4]), np.dtype("float32"), image([np.inf, 0, 0, 0]))
    assert flat(run("Conv", x, ones(1, 1, 2))) == [None, 5, 7]
    assert flat(run("AveragePool", x, kernel_shape=(2,))) == [None, 2.5, 3.5]
    resized = flat(run("Resize", x, None, floats([1, 1, 2]), mode="linear"))
    assert resized[0] is None
    assert resized[-2:] == [3.75, 4]


def test_interpolation_admits_float32_coordinates_and_little_more():
    x, target = np.random.default_rng(0).uniform(1, 2, 12).astype(np.float32), 29
    y = run("Resize", x, None, None, np.array([target]), mode="linear")
    at = (np.arange(target, dtype=np.float32) + 0.5) * (np.float32(len(x)) / np.float32(target)) - 0.5
    assert np.all(np.abs(np.interp(at, np.arange(len(x)), x) - y.value) <= y.radii)
    assert np.all(y.radii < 3e-5 * y.value)


def test_a_transform_is_sharper_than_a_wrong_fourth_digit():
    y = run("DFT", np.random.default_rng(0).standard_normal((16, 2)).astype(np.float32))
    assert y.radii.max() < 1e-4 * np.abs(y.value).max()


BOXES = floats([[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]])


def test_suppression_keeps_an_overlap_that_equals_the_threshold():
    def kept(limit):
        return run("NonMaxSuppression", BOXES, image([0.9, 0.8, 0.7]), np.array(9), floats(limit)).value[:, 2].tolist()

    assert (kept(0.5), kept(0.49)) == ([0, 1, 2], [0, 2])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "words"),
    [
        ("Conv", [ones(1, 1, 2), ones(1, 1, 3)], {}, "does not fit"),
        ("Conv", [ones(1, 3, 2), ones(2, 1, 1)], {"group": 2}, "channels"),
        ("Conv", [ones(1, 2, 2), ones(3, 1, 1)], {"group": 2}, "not a multiple"),
        ("Conv", [RAMP, ones(1, 1, 1)], {"auto_pad": "VALID", "pads": (0, 0)}, "together"),
        ("Conv", [RAMP, ones(1, 1, 1)], {"strides": (0,)}, "below 1"),
        ("Conv", [RAMP, ones(1, 1, 1)], {"kernel_shape": (2,)}, "kernel_shape"),
        ("ConvTranspose", [RAMP, ones(1, 1, 1)], {"output_padding": (1,)}, "output_padding"),
        ("Col2Im", [ones(1, 1, 3), np.array([2, 2]), np.array([1, 1])], {}, "blocks"),
        ("DeformConv", [RAMP, ones(1, 1, 2), ones(1, 1, 4)], {}, "offset"),
        ("MaxPool", [RAMP], {"kernel_shape": (2, 2)}, "entries"),
        ("GlobalLpPool", [RAMP], {"p": 0}, "norm"),
        ("MaxUnpool", [ones(1, 1, 1), np.array([[[2]]])], {"kernel_shape": (2,)}, "out of range"),
        ("Resize", [RAMP, None, floats([1, 1, 2]), np.array([1, 1, 2])], {}, "beside sizes"),
        ("Resize", [RAMP, None, floats([1, 1, 0])], {}, "positive"),
        ("Resize", [RAMP, None, ones(3)], {"coordinate_transformation_mode": "tf_crop_and_resize"}, "roi"),
        ("Upsample", [floats([1, 2]), floats([0.5])], {"opset": 9}, "below 1"),
        ("GridSample", [RAMP, ones(1, 1, 1)], {"mode": "bilinear"}, "mode"),
        ("RoiAlign", [ones(1, 1, 2, 2), ones(1, 4), np.array([1])], {}, "out of range"),
        ("DFT", [ones(4, 2)], {"onesided": 1}, "last dim"),
        ("STFT", [ones(1, 4, 1), np.array(1), ones(5)], {}, "does not fit"),
    ],
)
def test_invalid_nodes_are_refused(op, inputs, attributes, words):
    with pytest.raises(InvalidModel, match=words):
        run(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("MaxPool", [RAMP], {"kernel_shape": (2,), "strides": (2,), "auto_pad": "VALID", "ceil_mode": 1}),
        ("MaxPool", [RAMP], {"opset": 12, "kernel_shape": (1,), "strides": (3,), "ceil_mode": 1}),
        ("MaxPool", [RAMP], {"kernel_shape": (1,), "strides": (5,), "auto_pad": "SAME_UPPER"}),
        ("ConvTranspose", [RAMP, ones(1, 1, 1)], {"strides": (2,), "auto_pad": "SAME_UPPER"}),
        ("Resize", [ones(10), None, floats([0.7])], {}),
        ("Resize", [ones(3), None, floats([1.1])], {}),
        ("NonMaxSuppression", [BOXES, image([0.9, 0.9, 0.7]), np.array(9)], {}),
    ],
)
def test_forms_with_two_readings_are_undefined(op, inputs, attributes):
    with pytest.raises(Undefined):
        run(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("op", "others", "attributes"),
    [
        ("Conv", [ones(1, 1, 3)], {"strides": (2,), "dilations": (2,), "pads": (1, 2)}),
        ("Conv", [ones(1, 1, 3)], {"strides": (3,), "auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", [ones(1, 1, 4)], {"strides": (2,), "pads": (1, 1), "output_padding": (1,)}),
        ("MaxPool", [], {"kernel_shape": (2,), "strides": (3,), "pads": (1, 1), "ceil_mode": 1}),
        ("AveragePool", [], {"kernel_shape": (3,), "strides": (2,), "pads": (1, 1), "ceil_mode": 1}),
        ("Resize", [None, floats([1, 1, 1.5])], {}),
    ],
)
def test_formulas_match_every_length(op, others, attributes):
    formula = shape(op, (1, 1, symbol("n")), *others, **attributes)[2]
    for length in range(2, 12):
        assert substitute(formula, {"n": length}) == run(op, ones(1, 1, length), *others, **attributes).shape[2]


def test_a_convolution_that_keeps_the_length_says_so():
    n = symbol("n")
    assert shape("Conv", (1, 1, n), ones(1, 1, 3), pads=(2, 2), dilations=(2,)) == (1, 1, n)
    assert shape("ConvTranspose", (1, 1, n), ones(1, 1, 16), strides=(8,), pads=(4, 4)) == (1, 1, 8 * n)
