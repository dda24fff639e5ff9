"""Chooses between a CUDA GPU and Triton's interpreter. Import it before Triton, which reads the choice only once."""

import os

import torch

# Asked through the CUDA runtime, the question alone would leave forked workers unable to use the GPU.
os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
os.environ.setdefault("TRITON_INTERPRET", "0" if torch.cuda.is_available() else "1")

import triton

INTERPRETED: bool = triton.knobs.runtime.interpret
DEVICE = "cpu" if INTERPRETED else "cuda"


def description() -> str:
    return "interpreted" if INTERPRETED else f"compiled for {torch.cuda.get_device_name()}"
