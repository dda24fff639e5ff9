"""The targets that opdiff knows, and how a user names one. Adding a runtime takes an adapter and a line here."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..engine.graph import DEFAULT_DIALECT


class TargetError(Exception):
    """A target is unknown or cannot start."""

    def __init__(self, message: str, missing: bool = False) -> None:
        super().__init__(message, missing)
        self.missing = missing
        """Whether the cause is a package that is not installed."""

    def __str__(self) -> str:
        return self.args[0]


@dataclass(frozen=True)
class Target:
    name: str
    """As the user typed it."""
    summary: str
    adapter: str = ""
    """A module of `adapters`. Empty for the engine's own targets, which need no process."""
    options: Mapping[str, Any] = field(default_factory=dict)
    extra: str = ""
    """The extra of opdiff that installs it."""
    codebase: str = ""
    """Two targets can witness against the engine only if both have one, and these differ."""
    baseline: str = ""
    """The target that runs the same kernels without this one's rewrites, and so answers for the failures they share."""
    only_rewrites: bool = False
    """Whether it is to blame only for a model that its baseline runs right."""
    infers: bool = False
    """Whether it gives {"dtype": name, "shape": dims} for each output, with None for the unknown, in place of values."""
    keeps_functions: bool = False
    """Whether it gets opdiff's local functions by name rather than inlined."""
    dialect: str = DEFAULT_DIALECT
    patience: float = 1.0
    """A factor on the timeout, for a target that compiles or interprets."""
    python: str = ""

    @property
    def product(self) -> str:
        return product_of(self.name)

    @property
    def baseline_name(self) -> str:
        return f"{self.baseline}@{self.python}" if self.baseline and self.python else self.baseline

    @property
    def install_command(self) -> str:
        return f"pip install '.[{self.extra}]'" if self.extra else ""

    def cannot_start(self, cause: str, missing: bool) -> str:
        advice = (
            f"; in opdiff's checkout, run: {self.install_command}" if missing and self.extra and not self.python else ""
        )
        return f"target {self.name} cannot start: {' '.join(cause.split())}{advice}"


_BUILT_IN = (
    Target("shapes", "opdiff's shape inference, against what runs", infers=True),
    Target("numpy", "opdiff's NumPy kernels, against oracles that agree with each other"),
    Target("triton", "opdiff's Triton kernels", "triton_", extra="triton", keeps_functions=True, patience=6),
    Target("torch", "torch's own operators", "torch_", codebase="torch", keeps_functions=True),
    Target("onnxruntime", "onnxruntime, optimizer off", "onnxruntime_", codebase="onnxruntime"),
    Target(
        "onnxruntime-opt",
        "onnxruntime, optimizer on",
        "onnxruntime_",
        {"optimize": True},
        codebase="onnxruntime",
        baseline="onnxruntime",
    ),
    Target("onnx-reference", "the onnx package's reference evaluator", "reference", codebase="onnx", patience=3),
)
BUILT_IN = {target.name: target for target in _BUILT_IN}
DEFAULTS = ("shapes", "numpy", "triton", "torch", "onnxruntime", "onnxruntime-opt")
WITNESSES = ("onnxruntime", "torch", "onnx-reference")


def product_of(name: str) -> str:
    """A target's name less its interpreter: all releases of one product share their cases."""
    return name.partition("@")[0]


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of an error message that suggests what a misspelt name may have meant."""
    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), spellings, 1, 0.5)
    return f"; did you mean {spellings[close[0]]}?" if close else ""


def parse(name: str) -> Target:
    product, at, python = name.partition("@")
    if product in BUILT_IN:
        target = BUILT_IN[product]
    elif re.fullmatch(r"[^:]+:[\w.]+", product):
        target = Target(product, "a function of yours", "user", {"function": product})
    else:
        raise TargetError(f"unknown target {product}{nearest(product, BUILT_IN) or '; see `opdiff targets`'}")
    if at and not (python and target.adapter):
        raise TargetError(
            f"target {name}: " + ("name a Python after the @" if target.adapter else "it runs inside opdiff")
        )
    return replace(target, name=name, python=python)
