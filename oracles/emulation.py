"""Tells which CPU a target runs on, and finds a cached environment that emulates a given one. It downloads nothing."""

import os
import re
from importlib.metadata import distributions
from pathlib import Path

from .cpus import cpu_features, model_of
from .targets import BUILT_IN, EMULATED, parse, product_of

BUILT = "built"
"""The file that marks a cached folder as complete."""
_OWN_FAULT = re.compile(
    r"QEMU internal SIG|\bqemu[\w-]*: .*(?:[Aa]ssertion|unhandled CPU exception|Unsupported syscall)"
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opdiff").absolute()


def cpu_of(name: str) -> str:
    """Returns the CPU that a target runs on: QEMU's name for it, or else this machine's vector instructions."""
    return parse(name).emulated_cpu or cpu_features()


def is_same_cpu(recorded: str, name: str) -> bool:
    return model_of(recorded) == model_of(cpu_of(name))


def is_emulators_fault(last_words: str) -> bool:
    """Whether it was QEMU itself that died, and not the program in it."""
    return bool(_OWN_FAULT.search(last_words))


def on_cpu(name: str, cpu: str, version: str) -> str:
    """Returns the target in a cached environment for this CPU, if possible in this version, or else the name."""
    product, python = product_of(name), name[len(product_of(name)) + 1 :]
    package = _package_of(product)
    if not (cpu and package) or ((not python or os.path.exists(python)) and is_same_cpu(cpu, name)):
        return name
    found = []
    for folder in cache_folder().glob(f"envs/*/{EMULATED}/*/"):
        if folder.name == model_of(cpu) and (folder / BUILT).exists():
            sites = list(map(str, folder.parents[1].glob("lib/*/site-packages")))
            installed = distributions(name=package, path=sites)
            found += [(each.version == version, folder.stat().st_mtime, folder / "python") for each in installed]
    return f"{product}@{max(found)[-1]}" if found else name


def _package_of(product: str) -> str:
    known = BUILT_IN.get(product.partition("[")[0])
    return known.package if known else ""
