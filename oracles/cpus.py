"""The processor that a run is on, and those that QEMU can stand in for."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .targets import TargetError, nearest

ARM, X86 = "aarch64", "x86_64"
_VECTOR_FEATURES = re.compile(r"(sse4|avx|fma|f16c|amx|asimd|sve|i8mm|bf16)\w*|sme\d?")
_X86_MODELS = {
    "sse4_1 sse4_2": "Nehalem",
    "avx sse4_1 sse4_2": "SandyBridge",
    "avx avx2 f16c fma sse4_1 sse4_2": "Haswell",
}
# Runtimes choose some Arm kernels by the core's maker and part number.
_ARM_CORES = {
    "cortex-a35": (0x41, 0xD04),
    "cortex-a53": (0x41, 0xD03),
    "cortex-a55": (0x41, 0xD05),
    "cortex-a57": (0x41, 0xD07),
    "cortex-a72": (0x41, 0xD08),
    "cortex-a76": (0x41, 0xD0B),
    "cortex-a710": (0x41, 0xD47),
    "neoverse-n1": (0x41, 0xD0C),
    "neoverse-n2": (0x41, 0xD49),
    "neoverse-v1": (0x41, 0xD40),
    "a64fx": (0x46, 0x001),
    "max": (0x00, 0x051),
}


@cache
def cpuinfo(*keys: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(keys)), platform.machine())


@cache
def cpu_features() -> str:
    """Returns this machine's vector instructions, by which runtimes choose their kernels."""
    flags = cpuinfo("flags", "Features").split()
    return " ".join(sorted(filter(_VECTOR_FEATURES.fullmatch, flags))) or platform.machine()


def model_of(cpu: str) -> str:
    """Returns QEMU's name for the CPU that a case records, or the record itself if QEMU has no such model."""
    # Only AMD has SSE4a, and no runtime chooses a kernel by it.
    return _X86_MODELS.get(cpu.replace(" sse4a", ""), cpu)


def architecture_of(cpu: str) -> str:
    """Takes QEMU's name for a CPU, or a machine's vector instructions."""
    return ARM if cpu in (ARM, *_ARM_CORES) or "asimd" in cpu else X86


@dataclass(frozen=True)
class Cpu:
    name: str
    architecture: str
    emulator: str

    @property
    def option(self) -> str:
        """QEMU's `-cpu`. Unless told otherwise, it warns of each x86 system feature that it lacks."""
        return f"{self.name},check=off" if self.architecture == X86 else self.name

    @property
    def description(self) -> str:
        """The /proc/cpuinfo of an Arm machine. QEMU 7 shows the host's, on which onnxruntime crashes."""
        maker, part = _ARM_CORES[self.name]
        core = f"CPU implementer\t: {maker:#04x}\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {part:#05x}\n"
        return "".join(f"processor\t: {at}\n{core}CPU revision\t: 0\n\n" for at in range(os.cpu_count() or 1))


def find_cpu(name: str) -> Cpu:
    """Returns the CPU of this name, or raises TargetError if the installed QEMU has none."""
    architecture = architecture_of(name)
    if not (emulator := shutil.which(f"qemu-{architecture}") or shutil.which(f"qemu-{architecture}-static")):
        raise TargetError(f"--cpu needs qemu-{architecture}; install it, as with `apt install qemu-user`", missing=True)
    listing = subprocess.run([emulator, "-cpu", "help"], capture_output=True, text=True, check=False).stdout
    models = re.findall(r"(?m)^(?:x86)? +(\S+)", listing.partition("Recognized")[0])
    if name not in models:
        hint = nearest(name, {*models, *_ARM_CORES} - {name}) or "; try cortex-a53, neoverse-n1, Nehalem or Haswell"
        raise TargetError(f"this QEMU has no CPU {name}{hint}")
    return Cpu(name, architecture, emulator)
