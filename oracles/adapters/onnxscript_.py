"""onnxscript's optimizer."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any
from unittest import mock

import onnx.parser
import onnx_ir.passes
import onnxscript.optimizer
from onnx_ir.passes import common
from onnxscript import rewriter
from onnxscript.optimizer import _constant_folding

from .probing import path_near  # noqa: F401
from .rewritten import fired, loader, max_opset  # noqa: F401
from .watching import watch

PACKAGES = ("onnxscript", "onnx_ir")
_TRIVIAL = '<ir_version: 8, opset_import: ["": 18]> g (float[1] x) => (float[1] y) { y = Neg(x) }'


def version() -> str:
    return onnxscript.__version__


def _name_of(rule: Any) -> str:
    """One without a name goes by its module and the operators that it matches."""
    module = rule._replacement_pattern._function.__module__.rpartition(".")[2]
    return rule.name or f"{module}({', '.join(str(node.op) for node in rule._target_pattern)})"


def _pass_classes() -> dict[str, Any]:
    classes = {name: getattr(common, name) for name in common.__all__}
    return {"FoldConstantsPass": _constant_folding.FoldConstantsPass} | classes


def _rules() -> dict[str, Any]:
    """Rules that share a name are numbered."""
    rules = list(rewriter._DEFAULT_REWRITE_RULES)
    names = list(map(_name_of, rules))
    return {
        f"{name}#{names[: at + 1].count(name)}" if names.count(name) > 1 else name: rules[at]
        for at, name in enumerate(names)
    }


def passes() -> list[str]:
    return [*_rules(), *_pass_classes()]


def rewrite(model: Any, without: Collection[str] = ()) -> Any:
    """It has no switch for a rule or a pass, so they are made to do nothing."""
    with ExitStack() as stack:
        for name, rule in _rules().items() if without else ():
            # A name without its number, as older cases have it, stands for all of its rules.
            if name in without or _name_of(rule) in without:
                stack.enter_context(mock.patch.object(rule, "try_rewrite", return_value=None))
        for name in without:
            if kind := _pass_classes().get(name):
                stack.enter_context(mock.patch.object(kind, "call", lambda _, m: onnx_ir.passes.PassResult(m, False)))
        return onnxscript.optimizer.optimize(model)


def start() -> None:
    """Watches each rule, and each pass that the optimizer runs. onnx_ir has many more."""
    with ExitStack() as stack:
        spies = {
            name: stack.enter_context(mock.patch.object(kind, "call", autospec=True, side_effect=kind.call))
            for name, kind in _pass_classes().items()
        }
        rewrite(onnx.parser.parse_model(_TRIVIAL))
    for name in (name for name, spy in spies.items() if spy.called):
        watch(_pass_classes()[name], "call", name, lambda result: result.modified)
    for rule in dict.fromkeys(rewriter._DEFAULT_REWRITE_RULES):
        watch(rule, "try_rewrite", _name_of(rule), lambda result: result is not None)


load = loader(rewrite)
