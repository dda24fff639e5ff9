"""One-node models that reach each kernel, for any of its dtypes and with one size left open."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from opdiff.engine.example import complete
from opdiff.engine.ir.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOATS, INT32, INT64, UINT8
from opdiff.engine.ir.graph import Graph, Model, Node, TensorType
from opdiff.engine.registry import lookup
from opdiff.engine.triton import COVERED
from opdiff.engine.triton.ops.products import ACTIVATIONS
from opdiff.generators.contents import fitted

OPSET = 25
MS = "com.microsoft::"


def numbers(dtype, *shape):
    """Clear of zero, and different for each shape."""
    rng = np.random.default_rng(shape)
    if dtype == BOOL:
        return rng.random(shape) < 0.8
    size = rng.uniform(0.25, 1.5, shape) if dtype in FLOATS else rng.integers(1, 9, shape)
    return fitted(size * rng.choice([-1, 1], shape), dtype)


def single(op, *inputs, outputs=1, opset=OPSET, **attributes):
    feeds = {f"x{at}": array for at, array in enumerate(inputs) if array is not None}
    names = tuple("" if array is None else f"x{at}" for at, array in enumerate(inputs))
    node = Node(op, names, tuple(f"y{at}" for at in range(outputs)), attributes)
    declared = {name: TensorType(array.dtype, array.shape) for name, array in feeds.items()}
    return complete(Model(Graph((node,), declared, dict.fromkeys(node.outputs, TensorType())), {"": opset}), [feeds])


class Sample(NamedTuple):
    kernel: str
    op: str
    build: Callable
    edges: tuple[int, ...]
    """The sizes at which a tile is full, or the launcher changes tiles."""
    only: tuple
    """If not empty, the dtypes to which a slow sample is limited. Other samples of its kernel have the rest."""

    @property
    def name(self):
        return f"{self.op.rpartition('::')[2]}-{self.build.__name__}"

    @property
    def dtypes(self):
        return self.only or self.allowed_dtypes

    @property
    def allowed_dtypes(self):
        declared = lookup(self.op, OPSET)[1]
        return [dtype for dtype in declared.dtypes[declared.inputs[0].type] if dtype in COVERED[self.op]]

    def example(self, dtype, size):
        return self.build(partial(single, self.op), partial(numbers, dtype), size)


SAMPLES = []


def sample(kernel, ops, *edges, only=()):
    def register(build):
        SAMPLES.extend(Sample(f"{kernel}_kernel", op, build, edges, only) for op in ops.split())
        return build

    return register


def ints(*values, dtype=INT64):
    return np.array(values, dtype)


@sample("unary", "Abs Neg", 1024)
def flat(node, x, n):
    return node(x(n))


@sample("binary", "Add Sub Mul Div Max Min", 512)
def broadcast(node, x, n):
    return node(x(2, 1), x(n))


@sample("binary", "Mod", 1024)
def truncated(node, x, n):
    return node(x(n), x(1, n), fmod=1)


@sample("binary", "Mod", 1024)
def floored(node, x, n):
    return node(x(n), x(1, n), opset=28)


@sample("copy", "Slice", 512)
def backward(node, x, n):
    return node(x(2, 2 * n), ints(-1), ints(-(2**62)), ints(1), ints(-2))


@sample("copy", "Concat", 512)
def columns(node, x, n):
    return node(x(2, 3), x(2, n), axis=1)


@sample("copy", "Transpose", 512)
def matrix(node, x, n):
    return node(x(2, n))


@sample("gather", "Gather", 512)
def picks(node, x, n):
    return node(x(9, 2), numbers(INT32, n))


@sample("roll", "opdiff::Roll", 512)
def two_dims(node, x, n):
    return node(x(2, n), shifts=(-3, 1), dims=(1, 0))


_REDUCTIONS = "ReduceSum ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSumSquare"


@sample("reduce", _REDUCTIONS, 16, 4096)
def row_length(node, x, n):
    return node(x(n, 2), ints(0))


@sample("reduce", "ReduceLogSum", 16, 4096)
def positive(node, x, n):
    return node(np.abs(x(2, n)), ints(1))


@sample("reduce", "ReduceProd", 16, 4096)
def mostly_ones(node, x, n):
    factors = np.ones_like(x(2, n))
    factors[:, :3], factors[:, -3:] = x(2, 3), x(2, 3)
    return node(factors, ints(1))


@sample("reduce", "ReduceSum", 64, only=(FLOAT32,))
def row_count(node, x, n):
    return node(x(n, 3), ints(1))


@sample("softmax", "Softmax LogSoftmax", 16, 4096, 8192)
def rising_row(node, x, n):
    logits = x(2, n)
    logits[0, -1] = 6
    return node(logits)


@sample("softmax", "Softmax", 64)
def strided_rows(node, x, n):
    return node(x(3, n), axis=0)


@sample("norm", "LayerNormalization", 16, 4096)
def with_statistics(node, x, n):
    return node(x(2, n), x(n), x(1, n), outputs=3)


@sample("norm", "RMSNormalization", 16, 4096)
def hidden_size(node, x, n):
    return node(x(2, n), x(n))


@sample("norm", f"{MS}SkipLayerNormalization", 64)
def token_count(node, x, n):
    return node(x(1, n, 5), x(n, 5), x(5), x(6)[1:], x(7)[2:], outputs=4)


@sample("matmul", "MatMul", 16, 64, 128)
def rows(node, x, n):
    return node(x(n, 3), x(2, 3, 2))


@sample("matmul", "MatMul", 64, 32, 256, only=(FLOAT32, FLOAT16))
def depth_and_columns(node, x, n):
    return node(x(65, n), x(n, n))


@sample("matmul", "Gemm", 16)
def transposed_and_scaled(node, x, n):
    return node(x(n, 2), x(n, n), x(n), transA=1, transB=1, alpha=2.0, beta=3.0)


@sample("matmul", "MatMul", 8 * 64, only=(FLOAT32,))
def bands_of_rows(node, x, n):
    return node(x(n, 2), x(2, 65))


def _activation(name):
    def build(node, x, n):
        parameters = {"activation_alpha": 0.5, "activation_beta": 0.25, "activation_gamma": 1.5}
        return node(x(2, n), x(n, 9), activation=name, **parameters)

    build.__name__ = name
    return build


for _name in ACTIVATIONS:
    sample("matmul", f"{MS}FusedGemm", 4, only=(FLOAT32,))(_activation(_name))


def _codes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, UINT8)


@sample("matmul_nbits", f"{MS}MatMulNBits", 16, 32, 64)
def packed_zero_points(node, x, n):
    groups = -(-n // 16)
    weights = _codes(n, groups, 8), x(n, groups), _codes(n, -(-groups // 2))
    return node(x(n, n), *weights, None, x(n), K=n, N=n, block_size=16)


@sample("matmul_nbits", f"{MS}MatMulNBits", 32)
def reordered_groups(node, x, n):
    groups = -(-n // 16)
    order = (np.arange(n, dtype=INT32) // 16)[::-1].copy()
    return node(x(n), _codes(3, groups, 4), x(3, groups), x(3, groups), order, K=n, N=3, block_size=16, bits=2)


@sample("rotary", "RotaryEmbedding", 16, 128)
def pair_count(node, x, n):
    return node(x(1, 2, 3, 4 * n), x(1, 3, n), x(3, n)[None], rotary_embedding_dim=2 * n)


@sample("rotary", f"{MS}RotaryEmbedding", 32)
def from_an_offset(node, x, n):
    return node(x(1, n, 8), ints(2), x(n + 2, 2), x(n + 3, 2)[1:], interleaved=1)


@sample("attention", "Attention", 16, 32, 64, 128)
def causal(node, x, n):
    return node(x(1, 1, n, 4), x(1, n, 4)[None], x(1, 1, n, 3), is_causal=1)


@sample("attention", "Attention", 128, 16, 255, only=(FLOAT16,))
def head_size(node, x, n):
    return node(x(1, 2, 3, n), x(1, 1, 5, n), x(1, 5, n)[None])


@sample("attention", "Attention", 64, 32, only=(BFLOAT16,))
def windowed_scores(node, x, n):
    window = {"left_window_size": 20, "right_window_size": 2, "softcap": 2.0, "qk_matmul_output_mode": 3}
    inputs = x(1, 2, 5, 4), x(1, 1, 5, 4), x(1, 1, 5, 3), numbers(BOOL, 5, n + 5), x(1, 1, n, 4), x(1, 1, n, 3)
    return node(*inputs, outputs=4, **window)


@sample("padding", f"{MS}MultiHeadAttention", 512)
def key_count(node, x, n):
    inputs = x(2, 2, 4), x(2, n, 4), x(2, n, 3), None, ints(n, n - 1, dtype=INT32), x(1, 1, 2, n)
    return node(*inputs, num_heads=1)


@sample("append", f"{MS}GroupQueryAttention", 64)
@sample("token_counts", f"{MS}GroupQueryAttention", 4)
def decoding(node, x, n):
    past = x(2, 1, n, 8), x(2, n, 8)[:, None]
    lengths = ints(n - 1, n // 2, dtype=INT32), ints(n, dtype=INT32)
    inputs = x(2, 1, 16), x(2, 1, 8), x(2, 8)[:, None], *past, *lengths, x(n, 4), x(n + 1, 4)[1:], None, None, x(2)
    return node(*inputs, outputs=3, num_heads=2, kv_num_heads=1, do_rotary=1)
