"""Every kernel compiles, for each of its dtypes, to a cubin that an H100 can launch. No GPU is needed."""

import json
import os
import subprocess
import sys

import pytest
from triton.runtime.jit import KernelInterface
from triton_tools import ROOT
from triton_tools.samples import SAMPLES

from opdiff.engine.triton import LAUNCHERS

SHARED_MEMORY = 227 * 1024
GROUPS = 3


def kernels():
    """The package's Triton functions, less those that others call."""
    LAUNCHERS.ops()
    modules = [module for name, module in sys.modules.items() if name.startswith("opdiff.engine.triton.")]
    functions = {each.fn for module in modules for each in vars(module).values() if isinstance(each, KernelInterface)}
    called = {name for function in functions for name in function.__code__.co_names}
    return sorted({function.__name__ for function in functions} - called)


def compiled(names, cache):
    command = [sys.executable, "-m", "triton_tools.compiling", *names]
    environment = os.environ | {"TRITON_CACHE_DIR": str(cache)}
    result = subprocess.run(command, cwd=ROOT / "tests", env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    launches = [json.loads(line) for line in result.stdout.splitlines()]
    assert [each for each in launches if not each["cubin"] or each["tf32"] or each["shared"] > SHARED_MEMORY] == []
    return launches


def test_no_kernel_is_left_out():
    assert kernels() == sorted({sample.kernel for sample in SAMPLES})


@pytest.mark.nightly
@pytest.mark.parametrize("group", range(GROUPS))
def test_kernels_compile_for_each_dtype(group, tmp_path):
    names = kernels()[group::GROUPS]
    needed = {(each.kernel, dtype.name) for each in SAMPLES if each.kernel in names for dtype in each.allowed_dtypes}
    assert needed - {(each["kernel"], each["dtype"]) for each in compiled(names, tmp_path)} == set()


def test_the_benchmark_compiles_and_its_products_use_tensor_cores(tmp_path):
    launches = compiled(["benchmark"], tmp_path)
    assert {each["kernel"]: each["tensor_cores"] for each in launches} == {
        "matmul_kernel": True,
        "attention_kernel": True,
        "softmax_kernel": False,
        "norm_kernel": False,
        "rotary_kernel": False,
    }
