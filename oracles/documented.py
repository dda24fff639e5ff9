"""Where a runtime documents that it departs from the specification. Such a failure is by design."""

from typing import NamedTuple

from ..engine.numerics.hazards import SATURATING_PAIRS
from ..engine.shortcuts import IN_16_BITS, IN_32_BITS
from .cpus import ARM, architecture_of, cpu_features
from .targets import Target


class Switch(NamedTuple):
    key: str
    value: str
    hazard: str = ""
    """The feature of the inputs that its documentation warns of. Without one, it trades accuracy for speed."""

    @property
    def options(self) -> dict[str, str]:
        return {f"config.{self.key}": self.value}


# onnxruntime_session_options_config_keys.h describes each. One that turns a whole optimizer off would cure bugs too.
_SWITCHES = {
    "onnxruntime_": (
        Switch("session.qdq_matmulnbits_accuracy_level", "1"),
        Switch("session.disable_double_qdq_remover", "1"),
        Switch("session.x64quantprecision", "1", SATURATING_PAIRS),
    )
}
# OpenVINO lists no 64-bit type among the precisions of its CPU device. TVM sums in the dtype of the result.
_ARITHMETIC = {"openvino_": (IN_32_BITS,), "tvm_": (IN_16_BITS,)}


def switches_of(target: Target) -> tuple[Switch, ...]:
    return _SWITCHES.get(target.adapter, ())


def arithmetic_of(target: Target) -> tuple[str, ...]:
    """Returns the narrower arithmetic that a target declares. onnxruntime has float16 kernels only for Arm."""
    is_on_arm = target.adapter == "onnxruntime_" and architecture_of(target.emulated_cpu or cpu_features()) == ARM
    return (IN_16_BITS,) if is_on_arm else _ARITHMETIC.get(target.adapter, ())
