"""The names that onnxruntime's `disabled_optimizers` takes, and which of them change a model."""

import re
from collections.abc import Callable, Collection, Sequence

from .logs import logged

# It logs these only as the two transformers that hold them. Each starts from one of the operators beside it.
_STARTS = {
    "EliminateIdentity": "Identity",
    "EliminateSlice": "Slice",
    "EliminateDropout": "Dropout",
    "UnsqueezeElimination": "Unsqueeze",
    "ExpandElimination": "Expand",
    "CastElimination": "Cast",
    "PreShapeNodeElimination": "Shape",
    "NoopElimination": "Add Sub Mul Div",
    "DivMulFusion": "Div",
    "FuseReluClip": "Clip",
    "GemmSumFusion": "Sum",
    "GemmTransposeFusion": "Transpose",
    "NotWhereFusion": "Where",
    "ConvAddFusion": "Conv",
    "ConvMulFusion": "Conv",
    "ConvBNFusion": "BatchNormalization",
    "Pad_Fusion": "Pad",
    "MatMul_BatchNormalization_Fusion": "BatchNormalization",
    "ClipQuantRewrite": "QuantizeLinear",
    "ReluQuantRewrite": "QuantizeLinear",
    "LabelEncoderFusion": "LabelEncoder",
    "CastChainElimination": "Cast",
}
RULES = list(_STARTS)
_HOLDS_RULES = "RuleBasedTransformer"


def _transformers(load_verbosely: Callable[[], object]) -> dict[str, bool]:
    """It names them only in its log, each with whether it has changed the model."""
    lines = re.findall(r"GraphTransformer (\w+) modified: (\d)", logged(load_verbosely))
    return {name: (name, "1") in lines for name, _ in lines}


def transformers(load_verbosely: Callable[[Sequence[str]], object]) -> list[str]:
    """Returns those of this release and provider that can be disabled, in their order."""
    names = [name for name in _transformers(lambda: load_verbosely(())) if not name.endswith(_HOLDS_RULES)]
    # Some, such as CastFloat16Transformer, run whatever is disabled, and so with the optimizer off too.
    fixed = _transformers(lambda: load_verbosely(names))
    return [name for name in names if name not in fixed]


def fired_passes(load_verbosely: Callable[[Sequence[str]], object], ops: Collection[str]) -> dict[str, bool]:
    """Tells for each pass whether it changes a model with these operators. The load leaves out the passes it is given.

    A rule fires if its transformer still changes the model with every other rule left out.
    """

    def has_rule_fired(found: dict[str, bool]) -> bool:
        return any(is_changed for name, is_changed in found.items() if name.endswith(_HOLDS_RULES))

    def fires(rule: str) -> bool:
        return has_rule_fired(_transformers(lambda: load_verbosely([each for each in RULES if each != rule])))

    found = _transformers(lambda: load_verbosely([]))
    likely = [rule for rule in RULES if has_rule_fired(found) and not set(_STARTS[rule].split()).isdisjoint(ops)]
    rules = {rule: rule in likely and fires(rule) for rule in RULES}
    return rules | {name: is_changed for name, is_changed in found.items() if not name.endswith(_HOLDS_RULES)}
