"""The processor that a run is on."""

import platform
import re
from functools import cache
from pathlib import Path

_VECTOR_FEATURES = re.compile(r"(sse4|avx|fma|f16c|amx|asimd|sve|i8mm|bf16)\w*|sme\d?")


@cache
def cpuinfo(*keys: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(keys)), platform.machine())


@cache
def cpu_features() -> str:
    """Returns the vector instructions, by which runtimes choose their kernels."""
    flags = cpuinfo("flags", "Features").split()
    return " ".join(sorted(filter(_VECTOR_FEATURES.fullmatch, flags))) or platform.machine()
