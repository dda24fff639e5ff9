"""Builds and caches Python environments for other releases of a target, on this CPU or on an emulated one.

pip installs the packages. For another architecture, micromamba first installs a Python and its C library. All CPUs of
one architecture share an environment's packages, and each has a script that starts its Python under QEMU.
"""

import fcntl
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable, Sequence
from pathlib import Path

from .cpus import ARM, X86, Cpu, find_cpu
from .emulation import BUILT, cache_folder
from .targets import BUILT_IN, EMULATED, TargetError

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_CONDA_PLATFORMS = {ARM: "linux-aarch64", X86: "linux-64"}
_GLIBC_MINOR = 28
# Emulators go wrong in rounding, subnormals and conversions. IEEE 754 fixes each of these results.
_ARITHMETIC = """
import hashlib, numpy as np
x = (np.arange(1, 4097) * 2654435761 % 2**31).astype("u4").view("f4")
x = x[np.isfinite(x)]
with np.errstate(all="ignore"):
    results = [x + x[::-1], x * x[::-1], x / x[::-1], np.sqrt(x), np.rint(x), x.astype("f2"), x.astype("f8") / 3]
print(hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest())
"""


def output_of(command: Sequence[str | Path], purpose: str) -> str:
    """Runs a program. If it fails, raises TargetError with the line that says why."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        errors = [line for line in lines if line.startswith("ERROR")]
        raise TargetError(f"cannot {purpose}: {(errors or lines)[-1][:300]}")
    return done.stdout


def _once(folder: Path, build: Callable[[], object]) -> Path:
    """Builds a folder unless it is complete. Another process that wants the same one waits."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.with_name(f".{folder.name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / BUILT).exists():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                build()
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / BUILT).touch()
    return folder


def _with_companions(requirements: Sequence[str]) -> list[str]:
    """Adds what a worker needs, and the runtime on which an optimizer's result is judged."""
    names = {re.split(r"[^\w.-]", each)[0].lower() for each in requirements}
    baselines = (BUILT_IN[each.baseline] for each in BUILT_IN.values() if each.is_optimizer and each.package in names)
    needed = {"numpy", "onnx", "ml_dtypes", *(each.package for each in baselines)}
    return [*requirements, *sorted(needed - names)]


def _foreign_python(architecture: str) -> Path:
    folder, subdir = cache_folder() / "pythons" / f"{architecture}-{_PYTHON}", _CONDA_PLATFORMS[architecture]

    def build() -> None:
        if not (micromamba := shutil.which("micromamba")):
            raise TargetError(f"a Python for {architecture} comes from conda-forge; put micromamba on the PATH")
        packages = [f"python={_PYTHON}", f"sysroot_{subdir}>=2.{_GLIBC_MINOR}", "libstdcxx"]
        options = ["--yes", "--quiet", "--platform", subdir, "--override-channels", "--channel", "conda-forge"]
        output_of([micromamba, "create", "--prefix", str(folder), *options, *packages], f"get a Python for {subdir}")

    return _once(folder, build)


def _install(folder: Path, requirements: Sequence[str], architecture: str) -> None:
    python, purpose = folder / "bin" / "python", f"install {' '.join(requirements)}"
    if architecture == platform.machine():
        venv.create(folder, symlinks=True)
        output_of([*PIP, "--python", python, "install", "--no-compile", *_with_companions(requirements)], purpose)
        return
    home = _foreign_python(architecture) / "bin"
    python.parent.mkdir(parents=True)
    python.symlink_to(home / f"python{_PYTHON}")
    (folder / "pyvenv.cfg").write_text(f"home = {home}\ninclude-system-site-packages = false\n")
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, _GLIBC_MINOR + 1))]
    options = [f"--platform={tag}_{architecture}" for tag in tags]
    options += ["--only-binary=:all:", f"--target={folder}/lib/python{_PYTHON}/site-packages"]
    output_of([*PIP, "install", *options, *_with_companions(requirements)], f"{purpose} for {architecture}")


def _write_launcher(folder: Path, python: Path, cpu: Cpu) -> None:
    """QEMU looks for each absolute path in the folder `root` first."""
    (root := folder / "root").mkdir(parents=True)
    if cpu.architecture != platform.machine():
        [sysroot] = _foreign_python(cpu.architecture).glob("*-conda-linux-gnu/sysroot")
        for name in ("lib", "lib64", "usr"):
            (root / name).symlink_to(sysroot / name)
    if cpu.architecture == ARM:
        (root / "proc").mkdir()
        (root / "proc" / "cpuinfo").write_text(cpu.description)
    launcher = folder / "python"
    command = shlex.join([cpu.emulator, "-cpu", cpu.option, "-L", str(root), str(python)])
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o755)
    sums = {output_of([each, "-c", _ARITHMETIC], f"run NumPy on {cpu.name}") for each in (launcher, sys.executable)}
    if len(sums) > 1:
        raise TargetError(f"this QEMU computes wrongly as {cpu.name}, so no finding could be trusted; try a newer one")


def build(requirements: Sequence[str], cpu_name: str = "") -> Path:
    """Returns the interpreter of an environment with these pip requirements. Only the first call downloads."""
    for each in requirements:
        if not each.strip() or each.lstrip().startswith("-"):
            raise TargetError(f"{each!r} is no requirement; write one such as onnxruntime==1.20.1")
    cpu = find_cpu(cpu_name) if cpu_name else None
    architecture = cpu.architecture if cpu else platform.machine()
    # A wheel that is built again keeps its name, so a file goes by its time too.
    identity = sorted(f"{each} {os.stat(each).st_mtime}" if os.path.isfile(each) else each for each in requirements)
    digest = hashlib.sha256(repr([identity, sys.base_prefix, _PYTHON]).encode()).hexdigest()[:8]
    label = re.sub(r"[^A-Za-z0-9.]+", "-", Path(min(requirements)).name)[:40].strip("-.")
    folder = cache_folder() / "envs" / f"{label}-{architecture}-{digest}"
    python = _once(folder, lambda: _install(folder, requirements, architecture)) / "bin" / "python"
    if not cpu:
        return python
    own = folder / EMULATED / cpu.name
    return _once(own, lambda: _write_launcher(own, python, cpu)) / "python"
