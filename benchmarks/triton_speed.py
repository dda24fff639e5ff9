"""Times the Triton kernels beside torch at language-model sizes. Needs a CUDA GPU."""

from opdiff.engine.triton import mode  # isort: skip

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
import triton.testing
from torch import Tensor

from opdiff.engine.triton.ops.attention_core import attend
from opdiff.engine.triton.ops.normalization import normalize
from opdiff.engine.triton.ops.products import product
from opdiff.engine.triton.ops.rotary import rotate
from opdiff.engine.triton.ops.softmax import softmax

GOAL = 0.8


class Sizes(NamedTuple):
    """The defaults are those of a decoder with eight billion parameters."""

    tokens: int = 4096
    heads: int = 32
    groups: int = 8
    head_size: int = 128
    inner: int = 14336
    decoding_batch: int = 32


class Workload(NamedTuple):
    name: str
    ours: Callable[[], Tensor]
    torch: Callable[[], Tensor]


def _attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    out = torch.empty_like(q)
    attend(out, q, k, v, right=0 if causal else -1)
    return out


def _torch_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def workloads(sizes: Sizes, make: Callable[..., Tensor]) -> Iterator[Workload]:
    """`make(*shape)` gives a tensor of the dtype and device to be timed."""
    tokens, heads, groups, size, inner, batch = sizes
    hidden = heads * size
    x, weights, scale = make(tokens, hidden), make(hidden, inner), make(hidden)
    yield Workload("matmul", lambda: product(x, weights), lambda: x @ weights)
    logits = make(4 * tokens, tokens)
    yield Workload("softmax", lambda: softmax(False, logits, axis=-1, version=13), lambda: logits.softmax(-1))
    yield Workload(
        "RMS norm",
        lambda: normalize(x, scale, epsilon=1e-5, center=False)[0],
        lambda: F.rms_norm(x, [hidden], scale, 1e-5),
    )
    q, cos, sin = make(1, heads, tokens, size), make(tokens, size // 2), make(tokens, size // 2)
    yield Workload(
        "rotary", lambda: rotate(torch.empty_like(q), q, cos, sin, size // 2, 0), lambda: _torch_rotary(q, cos, sin)
    )
    k, v = make(1, groups, tokens, size), make(1, groups, tokens, size)
    yield Workload(
        "attention, prompt",
        lambda: _attention(q, k, v, causal=True),
        lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
    )
    step, keys, values = (
        make(batch, heads, 1, size),
        make(batch, groups, tokens, size),
        make(batch, groups, tokens, size),
    )
    yield Workload(
        "attention, decoding",
        lambda: _attention(step, keys, values, causal=False),
        lambda: F.scaled_dot_product_attention(step, keys, values, enable_gqa=True),
    )


def disagreement(workload: Workload) -> float:
    """The largest difference between the two results, relative to the largest element."""
    ours, theirs = workload.ours().float(), workload.torch().float()
    return float((ours - theirs).abs().max() / theirs.abs().max())


def main() -> int:
    if mode.INTERPRETED:
        print("This benchmark needs a CUDA GPU: the interpreter's speed says nothing of a kernel's.", file=sys.stderr)
        return 2
    print(f"Triton {triton.__version__}, {mode.description()}; torch {torch.__version__}\n")
    print("| Workload | dtype | Triton ms | torch ms | Speed against torch | Difference |\n|---|---|---|---|---|---|")
    for dtype in (torch.float16, torch.bfloat16):
        for workload in workloads(Sizes(), lambda *shape, dtype=dtype: torch.randn(shape, dtype=dtype, device="cuda")):
            ours, theirs = (triton.testing.do_bench(run, return_mode="median") for run in workload[1:])
            speed = f"{theirs / ours:.2f}×" + ("" if theirs / ours >= GOAL else f", below {GOAL}×")
            print(f"| {workload.name} | {dtype} | {ours:.3f} | {theirs:.3f} | {speed} | {disagreement(workload):.1e} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
