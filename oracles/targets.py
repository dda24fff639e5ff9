"""The targets that opdiff knows, and how a user names one. Adding a runtime takes an adapter and a line here."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ..engine.ir.graph import DEFAULT_DIALECT

EMULATED = "emulated"
"""The folder of an environment that holds an interpreter for each emulated CPU."""
_SLOWDOWN_OF_EMULATION = 10
_PACKAGES = {
    "onnxruntime_": "onnxruntime",
    "torch_": "torch",
    "tvm_": "apache-tvm",
    "opencv_": "opencv-python-headless",
    **dict.fromkeys(("reference", "onnx_shape", "onnx_convert"), "onnx"),
}
"""By adapter, where the package is not named as the target's extra."""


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
    npm_package: str = ""
    codebase: str = ""
    """Two targets can witness against the engine only if both have one, and these differ."""
    baseline: str = ""
    """The target that runs the same kernels without this one's rewrites, and so answers for the failures they share."""
    only_rewrites: bool = False
    """Whether it is to blame only for a model that its baseline runs right."""
    is_port: bool = False
    """Whether it is its baseline built for another platform, on which it may lack more."""
    infers: bool = False
    """Whether it gives {"dtype": name, "shape": dims} for each output, None being unknown, in place of values."""
    keeps_functions: bool = False
    """Whether it gets opdiff's local functions by name rather than inlined."""
    dialect: str = DEFAULT_DIALECT
    patience: float = 1.0
    """A factor on the timeout, for a target that compiles or interprets."""
    batches: bool = False
    """Whether it saves time if it is told of many examples before it is asked about each."""
    configurable: bool = False
    """Whether its name may carry options in brackets, which its adapter checks."""
    python: str = ""

    @property
    def product(self) -> str:
        return product_of(self.name)

    @property
    def plain_product(self) -> str:
        """Less its options too."""
        return self.product.partition("[")[0] if self.configurable else self.product

    @property
    def package(self) -> str:
        """The name under which pip installs its releases. It is empty if there is none."""
        return _PACKAGES.get(self.adapter, self.extra)

    @property
    def emulated_cpu(self) -> str:
        """QEMU's name for its CPU, if its interpreter is one that `opdiff env --cpu` printed."""
        folder = Path(self.python).parent
        return folder.name if folder.parent.name == EMULATED else ""

    @property
    def is_optimizer(self) -> bool:
        """Whether it rewrites ONNX graphs, so that a single node has little to show it."""
        return bool(self.baseline) and not (self.keeps_functions or self.is_port or self.adapter == "onnx_convert")

    @property
    def takes_input_sets(self) -> bool:
        """Whether other inputs for one model can show more. Shapes and rewrites do not depend on them."""
        return bool(self.adapter) and not (self.infers or self.is_optimizer or self.batches)

    @property
    def baseline_name(self) -> str:
        return f"{self.baseline}@{self.python}" if self.baseline and self.python and not self.is_port else self.baseline

    @property
    def install_command(self) -> str:
        if self.npm_package:
            prefix = Path(self.python).parent.parent if self.python else sys.prefix
            return f"npm install --prefix {shlex.quote(str(prefix))} {self.npm_package}"
        return f"pip install '.[{self.extra}]'" if self.extra else ""

    def cannot_start(self, cause: str, missing: bool) -> str:
        advice = f"; in opdiff's checkout, run: {self.install_command}" if self.extra and not self.python else ""
        advice = f"; with Node.js installed, run: {self.install_command}" if self.npm_package else advice
        return f"target {self.name} cannot start: {' '.join(cause.split())}{advice if missing else ''}"


def _optimizer(name: str, summary: str, package: str) -> Target:
    return Target(name, summary, f"{package}_", extra=package, baseline="onnxruntime", only_rewrites=True, patience=2)


_BUILT_IN = (
    Target("shapes", "opdiff's shape inference, against what runs", infers=True),
    Target("numpy", "opdiff's NumPy kernels, against oracles that agree with each other"),
    Target("triton", "opdiff's Triton kernels", "triton_", extra="triton", keeps_functions=True, patience=6),
    Target("torch", "torch's own operators", "torch_", codebase="torch", keeps_functions=True),
    Target("onnxruntime", "onnxruntime, optimizer off", "onnxruntime_", codebase="onnxruntime", configurable=True),
    Target(
        "onnxruntime-opt",
        "onnxruntime, optimizer on",
        "onnxruntime_",
        {"optimize": True},
        codebase="onnxruntime",
        baseline="onnxruntime",
        configurable=True,
    ),
    Target("onnx-reference", "the onnx package's reference evaluator", "reference", codebase="onnx", patience=3),
    Target("onnx-shape", "the onnx package's shape inference", "onnx_shape", infers=True),
    Target("tract", "tract", "tract_", extra="tract", codebase="tract"),
    Target("tvm", "Apache TVM, through Relax and LLVM", "tvm_", extra="tvm", codebase="tvm", patience=6),
    Target("openvino", "OpenVINO on the CPU", "openvino_", extra="openvino", codebase="openvino", patience=2),
    Target("nxrt", "nxrt", "nxrt_", extra="nxrt", codebase="nxrt", dialect="nxrt"),
    Target("opencv", "OpenCV's dnn module", "opencv_", extra="opencv", codebase="opencv"),
    Target("tinygrad", "tinygrad's ONNX runner", "tinygrad_", extra="tinygrad", codebase="tinygrad", patience=6),
    Target(
        "onnxruntime-web",
        "onnxruntime's WebAssembly build under Node, optimizer off",
        "onnxruntime_web",
        npm_package="onnxruntime-web",
        codebase="onnxruntime",
        baseline="onnxruntime",
        is_port=True,
        patience=3,
    ),
    Target(
        "onnx-convert",
        "the onnx package's version converter, up and down",
        "onnx_convert",
        baseline="onnxruntime",
        only_rewrites=True,
        patience=2,
        configurable=True,
    ),
    _optimizer("onnxscript-opt", "onnxscript's optimizer", "onnxscript"),
    _optimizer("onnxslim", "OnnxSlim", "onnxslim"),
    _optimizer("onnxsim", "ONNX Simplifier", "onnxsim"),
    Target(
        "torch-export",
        "torch.onnx.export of torch's own operators",
        "torch_export",
        extra="onnxscript",
        baseline="torch",
        only_rewrites=True,
        keeps_functions=True,
        patience=6,
        batches=True,
        configurable=True,
    ),
)
BUILT_IN = {target.name: target for target in _BUILT_IN}
DEFAULTS = ("shapes", "numpy", "triton", "torch", "onnxruntime", "onnxruntime-opt")
WITNESSES = ("onnxruntime", "torch", "onnx-reference")

_COMMAND = "command="
_NAMED = re.compile(r"(?P<base>[\w.-]+)(?:\[(?P<options>[^\]]*)\])?(?=@|$)")
# A path may hold any character, so it is the ".py" that ends it.
_FUNCTION = re.compile(r"(?:backend=|optimizer=)?(?P<module>[\w.]+|.+?\.py):(?P<attribute>[\w.]+)(?=@|$)")
_OPTIMIZER = "optimizer="
_BACKEND = re.compile(r"backend=(?P<module>.+?\.py|[\w.]+)(?=@|$)")


@cache
def plugins() -> dict[str, str]:
    """The targets that installed packages offer, each with the code that it names."""
    return {entry.name: entry.value for entry in entry_points(group="opdiff.targets") if entry.name not in BUILT_IN}


def _match(name: str) -> re.Match[str] | None:
    """The part of a name before its interpreter."""
    named = _NAMED.match(name)
    return named if named and named["base"] in BUILT_IN else _FUNCTION.match(name) or _BACKEND.match(name) or named


@cache
def product_of(name: str) -> str:
    """A target's name less its interpreter: all releases of one product share their cases."""
    match = None if name.startswith(_COMMAND) else _match(name)
    return match[0] if match else name


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of an error message that suggests what a misspelt name may have meant."""
    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), spellings, 1, 0.5)
    return f"; did you mean {spellings[close[0]]}?" if close else ""


def parse(name: str) -> Target:
    if name.startswith(_COMMAND):
        return _command(name)
    match = _match(name)
    if match is None and name.startswith(_OPTIMIZER):
        raise TargetError(f"target {name}: write it as optimizer=module:function or optimizer=file.py:function")
    if match is None:
        raise TargetError(f"unknown target {name}; see `opdiff targets`, or name a module:function or file.py:function")
    at, python = name[match.end() :].partition("@")[1:]
    if match.re is _NAMED:
        target = _configured(_named(match["base"], elsewhere=bool(python)), match["options"])
    else:
        target = Target(name, "code of yours", "user", match.groupdict() | {"folder": os.getcwd()})
    if name.startswith(_OPTIMIZER):
        target = replace(target, adapter="user_optimizer", baseline="onnxruntime", only_rewrites=True, patience=2)
    if at and not (python and target.adapter):
        raise TargetError(
            f"target {name}: " + ("name a Python after the @" if target.adapter else "it runs inside opdiff")
        )
    target = replace(target, name=name, python=python)
    return replace(target, patience=target.patience * _SLOWDOWN_OF_EMULATION) if target.emulated_cpu else target


def _command(name: str) -> Target:
    try:
        words = shlex.split(name.removeprefix(_COMMAND))
    except ValueError as error:
        raise TargetError(f"target {name}: {str(error).lower()}") from None
    if not words:
        raise TargetError(f"target {name}: name a program after the =")
    return Target(name, "a command of yours", "command", {"command": words, "folder": os.getcwd()})


def _named(base: str, elsewhere: bool) -> Target:
    if base in BUILT_IN:
        return BUILT_IN[base]
    # Only the other interpreter knows its own entry points.
    if elsewhere or base in plugins():
        return Target(base, plugins().get(base, "an entry point"), "user", {"entry_point": base})
    raise TargetError(f"unknown target {base}{nearest(base, [*BUILT_IN, *plugins()]) or '; see `opdiff targets`'}")


def _configured(target: Target, text: str | None) -> Target:
    if text is None:
        return target
    if not target.configurable:
        raise TargetError(f"target {target.name} takes no options")
    pairs = [option.partition("=") for option in text.split(",")]
    options = {name.strip(): value.strip() for name, _, value in pairs}
    if not all(map(all, options.items())):
        raise TargetError(f"target {target.name}[{text}]: write options as NAME=VALUE, with commas between them")
    if target.codebase == "onnxruntime" and "optimize" in options:
        raise TargetError(f"target {target.name}[{text}]: the optimizer is off in onnxruntime, on in onnxruntime-opt")
    baseline = target.baseline
    if baseline and not target.only_rewrites:
        # It runs the same kernels only on the same provider, and with the same settings.
        kept = ",".join(f"{name}={value}" for name, value in options.items() if name != "graph_optimization_level")
        baseline += f"[{kept}]" if kept else ""
    return replace(target, options={**target.options, **options}, baseline=baseline)
