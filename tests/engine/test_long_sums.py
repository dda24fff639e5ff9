"""The bound of a long sum holds in the orders that kernels use, and still shows a loss of 8 bits."""

import ml_dtypes
import numpy as np
import pytest
from single_node import admits, computed, f32

DATA = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "positive": lambda rng, n: rng.uniform(0.25, 4, n),
    "sorted": lambda rng, n: np.sort(rng.standard_normal(n)),
    "squares": lambda rng, n: rng.standard_normal(n) ** 2,
    "one value": lambda rng, n: np.full(n, rng.uniform(0.1, 1)),
    "ones": lambda rng, n: np.ones(n),
    "three values": lambda rng, n: rng.choice(rng.uniform(0.1, 1, 3), n),
    "alternating": lambda rng, n: np.resize([1, -1], n) * rng.uniform(0.1, 1),
    "up and down": lambda rng, n: np.where(np.arange(n) < n / 2, 1, -1) * rng.uniform(0.1, 1),
    "large mean": lambda rng, n: rng.standard_normal(n) + 2 ** rng.uniform(8, 16),
    "counting": lambda rng, n: np.arange(n) + rng.uniform(),
    "ramp": lambda rng, n: np.linspace(0, rng.uniform(1, 2), n),
    "one peak": lambda rng, n: np.append(2 ** rng.uniform(8, 25), rng.uniform(0.5, 1, n - 1)),
    "heavy tail": lambda rng, n: np.exp(rng.standard_normal(n) * rng.uniform(1, 6)),
    "half precision": lambda rng, n: np.abs(rng.standard_normal(n)).astype(np.float16),
}


def in_order(terms):
    return np.add.accumulate(terms, -1)[..., -1]


def orders(terms):
    """Sums along the last axis: from either end, in the lanes of a vector, in blocks, and pairwise."""
    yield from (in_order(terms), in_order(terms[..., ::-1]), terms.sum(-1))
    for width in (2, 16):
        yield in_order(in_order(terms.reshape(*terms.shape[:-1], -1, width).swapaxes(-1, -2)))
    yield in_order(in_order(terms.reshape(*terms.shape[:-1], -1, 128)))


def samples(length, each):
    rng = np.random.default_rng(length)
    return f32([draw(rng, length) for draw in DATA.values() for _ in range(each)])


@pytest.mark.parametrize("length", [256, 4096, 2**16])
def test_every_order_of_a_sum_fits(length):
    x = samples(length, 2 if length > 4096 else 20)
    expected = computed("ReduceSum", x, np.array([1]), keepdims=0)
    assert all(admits(expected, total) for total in orders(x))


@pytest.mark.parametrize("length", [256, 4096])
def test_every_order_of_a_product_fits(length):
    x = samples(length, 3)
    for expected in (computed("MatMul", x, x.T), computed("Einsum", x, x, equation="ik,jk->ij")):
        assert all(admits(expected, total) for total in orders(x[:, None] * x))


def test_every_prefix_of_a_running_sum_fits():
    x = samples(4096, 4)
    assert admits(computed("CumSum", x, np.array(1)), np.add.accumulate(x, 1))


@pytest.mark.parametrize(
    "shapes", [((300,), (300,)), ((300,), (2, 300, 3)), ((2, 1, 3, 300), (300,)), ((0, 300), (300, 2))]
)
def test_a_long_product_of_any_ranks_has_its_shape(shapes):
    a, b = (f32(np.random.default_rng(0).standard_normal(shape)) for shape in shapes)
    assert admits(computed("MatMul", a, b), a @ b)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes"),
    [
        ("MatMul", [(4, 4096), (4096, 16)], {}),
        ("Gemm", [(4, 4096), (16, 4096), (16,)], {"transB": 1, "alpha": 0.5}),
        ("Einsum", [(4, 4096), (4096, 16)], {"equation": "ik,kj"}),
        ("Conv", [(1, 512, 4, 4), (8, 512, 3, 3)], {"pads": (1, 1, 1, 1)}),
        ("ReduceMean", [(1, 4096)], {}),
        ("GlobalAveragePool", [(1, 32, 64, 64)], {}),
        ("Softmax", [(2, 4096)], {}),
        ("LayerNormalization", [(2, 4096), (4096,)], {}),
        ("RMSNormalization", [(2, 4096), (4096,)], {}),
        ("DFT", [(1, 4096, 1)], {}),
        ("Attention", [(1, 1, 4, 64), (1, 1, 4096, 64), (1, 1, 4096, 64)], {}),
    ],
)
def test_operands_cut_to_bfloat16_show(op, shapes, attributes):
    rng = np.random.default_rng(0)
    operands = [f32(rng.standard_normal(shape)) for shape in shapes]
    coarse = [f32(each.astype(ml_dtypes.bfloat16)) for each in operands]
    assert not admits(computed(op, *operands, **attributes), computed(op, *coarse, **attributes).value)


@pytest.mark.parametrize(("length", "fits"), [(64, True), (6000, False)])
def test_angles_that_are_not_reduced_fit_only_a_short_frame(length, fits):
    x, at = f32(np.random.default_rng(0).standard_normal(length)), np.arange(length)
    expected = computed("STFT", x[None, :, None], np.array(1), None, np.array(length), onesided=0)[0, 0, -40:]

    def plain_sum(turns):
        angles = f32(turns) * np.float32(-2 * np.pi / length)
        return np.stack([in_order(x * np.cos(angles)), in_order(x * np.sin(angles))], -1)

    assert admits(expected, plain_sum(np.outer(at[-40:], at) % length))
    assert admits(expected, plain_sum(np.outer(at[-40:], at))) == fits
