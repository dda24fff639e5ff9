"""With a GPU, every test in this folder runs the compiled kernels. These are too large for the interpreter."""

import pytest
import torch
from triton_tools import load_script

from opdiff.engine.triton import mode
from opdiff.engine.triton.ops.arithmetic import unary
from opdiff.oracles.adapters import triton_

pytestmark = pytest.mark.skipif(mode.INTERPRETED, reason="needs a CUDA GPU")
benchmark = load_script("benchmarks/triton_speed.py")


def test_the_version_names_the_gpu():
    assert torch.cuda.get_device_name() in triton_.version()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_agrees_with_torch_at_language_model_sizes(dtype):
    tolerance = max(4 * torch.finfo(dtype).eps, 1e-5)
    for workload in benchmark.workloads(
        benchmark.Sizes(), lambda *shape: torch.randn(shape, dtype=dtype, device="cuda")
    ):
        assert benchmark.disagreement(workload) < tolerance, workload.name


def test_indices_beyond_32_bits():
    x = torch.ones(2**31 + 5, dtype=torch.int8, device="cuda")
    assert unary("Neg", x)[-8:].tolist() == [-1] * 8
