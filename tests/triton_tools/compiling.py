"""Compiles samples for an H100 that need not be there: python -m triton_tools.compiling (KERNEL | benchmark)...

A process of its own, because one that has chosen the interpreter cannot compile. The launchers run as they would on a
GPU, but each launch stops after Triton has specialized and compiled it. Prints one line of JSON per launch.
"""

import json
import os
import sys
from functools import partial

os.environ["TRITON_INTERPRET"] = "0"

import torch
import triton
from triton.backends.compiler import GPUTarget

from opdiff.engine.ir.dtypes import FLOAT32, INT32
from opdiff.engine.triton import mode
from opdiff.oracles.adapters import triton_

from . import load_script
from .samples import SAMPLES


class AbsentH100:
    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def compile_instead_of_launching(report):
    def launcher(kernel, grid):
        return lambda *arguments, **constants: report(kernel.warmup(*arguments, grid=grid, **constants))

    triton.runtime.driver.set_active(AbsentH100())
    triton.JITFunction.__getitem__ = launcher
    mode.DEVICE = "cpu"


def report(dtype, compiled):
    ptx = compiled.asm["ptx"]
    facts = {
        "kernel": compiled.name,
        "dtype": dtype,
        "cubin": compiled.asm["cubin"].startswith(b"\x7fELF") and ".target sm_90" in ptx,
        "tf32": ".tf32" in ptx,
        "tensor_cores": "mma" in ptx,
        "shared": compiled.metadata.shared,
    }
    print(json.dumps(facts))


def compile_samples(kernel):
    samples = [sample for sample in SAMPLES if sample.kernel == kernel]
    # Each dtype once, and each variant of the kernel for one float and one integer type.
    jobs = []
    for sample in samples:
        done = {dtype for _, dtype, _ in jobs} - {FLOAT32, INT32}
        jobs += [(sample, dtype, max(sample.edges)) for dtype in sample.dtypes if sample.only or dtype not in done]
    # Triton makes a constant of any argument that is 1, which takes other paths through its front end.
    for sample, dtype, size in jobs + [(sample, dtype, 1) for sample, dtype, _ in jobs[:1]]:
        compile_instead_of_launching(partial(report, dtype.name))
        example = sample.example(dtype, size)
        triton_.load(example.proto.SerializeToString())(example.steps[0])


def compile_benchmark():
    benchmark = load_script("benchmarks/triton_speed.py")
    compile_instead_of_launching(partial(report, "bfloat16"))
    for workload in benchmark.workloads(benchmark.Sizes(), lambda *shape: torch.empty(shape, dtype=torch.bfloat16)):
        workload.ours()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        compile_benchmark() if name == "benchmark" else compile_samples(name)
