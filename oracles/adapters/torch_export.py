"""torch.onnx.export of a model's torch lowering.

The exported model runs on opdiff's engine, so no runtime's bug is laid at the exporter's door. Each model is exported
with `optimize` off and on, and a Roll of floats as a complex one too. The answer is the result furthest from torch's.
"""

import logging
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import onnx
import onnxscript
import torch
from torch._export import utils as export_utils
from torch.onnx._internal.exporter._registration import ONNXRegistry

from ...engine.errors import InvalidModel
from ...engine.evaluate import evaluate
from ...engine.ir.graph import Model
from ...engine.ir.proto import from_proto
from ...engine.numerics.tensor import Feeds, to_plain
from .. import torch_source, wire
from ..lowering import LOWERINGS, from_torch, function_for
from ..tracing import Together, Traceable, misfit, rolls_floats, trace, traced

_DECLARED_LIMITS = r"No ONNX function found|(?i:unsupported|not (yet )?(supported|implemented)|only supports?)"
_SMALLEST_BATCH = 3
PACKAGES = ("torch", "onnxscript", "onnx_ir")
_prepared: dict[bytes, list[Any] | Exception | None] = {}
"""What the export of a batch gave for each case. None stands for a case that is to be exported alone."""


def version() -> str:
    return f"{torch.__version__}, onnxscript {onnxscript.__version__}"


def start(**options: str) -> None:
    for name, value in options.items():
        if name not in ("optimize", "complex") or value not in ("true", "false"):
            raise ValueError(f"its options are optimize and complex, each true or false, not {name}={value}")


def _chosen(options: dict[str, str], name: str) -> list[bool]:
    return [options[name] == "true"] if name in options else [False, True]


def _exported(program: torch.export.ExportedProgram, options: dict[str, str]) -> Iterator[tuple[str, Model]]:
    for setting, proto in _protos(program, options):
        try:
            onnx.checker.check_model(proto, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise ValueError(f"the model exported with {setting} fails onnx.checker: {error}") from None
        yield setting, from_proto(proto)


def _protos(program: torch.export.ExportedProgram, options: dict[str, str]) -> Iterator[tuple[str, onnx.ModelProto]]:
    try:
        result = torch.onnx.export(program, optimize=False, verbose=False)
        assert result
        for optimize in _chosen(options, "optimize"):
            if optimize:
                result.optimize()
            yield f"optimize={optimize}", result.model_proto
    except Exception as error:
        # The outer errors are the same advice for every failure.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        is_limit = isinstance(cause, NotImplementedError) or re.search(_DECLARED_LIMITS, str(cause))
        raise (NotImplementedError if is_limit else RuntimeError)(f"{type(cause).__name__}: {cause}") from cause


@lru_cache(64)
def _exported_alone(program: torch.export.ExportedProgram, **options: str) -> list[tuple[str, Model]]:
    return list(_exported(program, options))


def _run(model: Model, inputs: dict[str, Any], outputs: Sequence[str]) -> list[Any]:
    """Only the nodes that these outputs need, as the model may hold other cases."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.nodes):
        if needed.intersection(node.outputs):
            needed.update(node.reads)
            nodes.append(node)
    whole = model.graph
    fed, given = {name: whole.inputs[name] for name in inputs}, {name: whole.outputs[name] for name in outputs}
    graph = replace(whole, nodes=tuple(reversed(nodes)), inputs=fed, outputs=given)
    values = evaluate(replace(model, graph=graph), {name: from_torch(each) for name, each in inputs.items()})
    return [to_plain(values[name]) for name in outputs]


def _variants(model: Model, feeds: Feeds, options: dict[str, str]) -> Iterator[tuple[bool, Traceable, Any]]:
    for node in model.graph.walk():
        function_for(node, model, LOWERINGS)
    for as_complex in _chosen(options, "complex") if rolls_floats(model, feeds) else [False]:
        try:
            yield as_complex, *traced(model, feeds, as_complex)
        except NotImplementedError:
            if not as_complex or "complex" in options:
                raise
        except RuntimeError as error:
            raise NotImplementedError(f"torch cannot run the lowering: {error}") from None


def _answer(model: Model, feeds: Feeds, options: dict[str, str]) -> list[Any]:
    results = []
    for as_complex, form, program in _variants(model, feeds, options):
        for setting, exported in _exported_alone(program, **options):
            label = setting + (", as complex numbers" if as_complex else "")
            try:
                outputs = _run(exported, dict(zip(exported.graph.inputs, form.inputs)), list(exported.graph.outputs))
            except InvalidModel as error:
                raise ValueError(f"the model exported with {label} cannot run: {error}") from None
            results.append((misfit(outputs, form.expected), outputs))
    return max(results, key=lambda result: result[0])[1]


def source(model: bytes, feeds: Feeds, **options: str) -> str:
    """Of the variant that fares worst."""
    parsed, variants = _parsed(model), []
    for as_complex, form, program in _variants(parsed, feeds, options):
        for optimize in _chosen(options, "optimize"):
            chosen = {"complex": str(as_complex).lower(), "optimize": str(optimize).lower()}
            badness = (math.inf, math.inf)
            with suppress(RuntimeError, ValueError):
                badness = misfit(_answer(parsed, feeds, chosen), form.expected)
            variants.append((badness, form, program, optimize))
    _, form, program, optimize = max(variants, key=lambda variant: variant[0])
    return torch_source.exported(program, dict(zip(form.names, form.inputs)), form.samples, form.dynamic, optimize)


def _exports_alone(forms: list[Traceable], options: dict[str, str]) -> bool:
    try:
        return all(_exported_alone(trace(form)[0], **options) for form in forms)
    except (RuntimeError, NotImplementedError):
        return False


def _export_together(cases: list[tuple[bytes, list[Traceable]]], options: dict[str, str]) -> bool:
    """Says whether it could. A failure is kept though the case may pass alone, since it is the exporter's too."""
    if len(cases) < _SMALLEST_BATCH:
        return all(_exports_alone(forms, options) for _, forms in cases)
    program = None
    try:
        program = Together([form for _, forms in cases for form in forms]).trace()
        models = [model for _, model in _exported(program, options)]
    except Exception as error:
        halves = [_export_together(half, options) for half in (cases[::2], cases[1::2])]
        # A batch that cannot be traced has not reached the exporter.
        if program and all(halves) and not isinstance(error, NotImplementedError):
            _prepared[cases[0][0]] = RuntimeError(f"exported side by side with other models: {error}")
        return False
    names = [(model, iter(model.graph.inputs), iter(model.graph.outputs)) for model in models]
    for key, forms in cases:
        runs = [
            (form, model, {next(inputs): each for each in form.inputs}, [next(outputs) for _ in form.expected])
            for form in forms
            for model, inputs, outputs in names
        ]
        try:
            results = [(form, _run(*arguments)) for form, *arguments in runs]  # type: ignore[arg-type]
            _prepared[key] = max(results, key=lambda result: misfit(result[1], result[0].expected))[1]
        except InvalidModel as error:
            _prepared[key] = ValueError(f"the exported model cannot run: {error}")
        except Exception as error:
            _prepared[key] = error
    return True


def _key(model: bytes, feeds: Feeds) -> bytes:
    return wire.pack([model, feeds])


def prepare(cases: list[tuple[bytes, Feeds]], **options: str) -> None:
    keyed = {_key(*case): case for case in cases}
    for stale in _prepared.keys() - keyed.keys():
        del _prepared[stale]
    batch, fresh = [], [key for key in keyed if key not in _prepared]
    for key in fresh if len(fresh) >= _SMALLEST_BATCH else ():
        _prepared[key], (model, feeds) = None, keyed[key]
        with suppress(Exception):
            batch.append((key, [form for _, form, _ in _variants(_parsed(model), feeds, options)]))
    if len(batch) >= _SMALLEST_BATCH:
        _export_together(batch, options)


def _parsed(model: bytes) -> Model:
    return from_proto(onnx.load_from_string(model))


def load(model: bytes, **options: str) -> Callable[[dict[str, Any]], list[Any]]:
    def run(feeds: dict[str, Any]) -> list[Any]:
        prepared = _prepared.pop(_key(model, feeds), None)
        if isinstance(prepared, Exception):
            # Alone, it fails in the words of a replay. If it does not, the batch's failure stands.
            _answer(_parsed(model), feeds, options)
            raise prepared
        return prepared or _answer(_parsed(model), feeds, options)

    return run


def _warm_up() -> None:
    """Before the worker forks, so that no process pays again for what the first export imports and builds."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    # Each export would list every operator of onnxscript and of torch anew, which is most of its cost.
    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))  # type: ignore[method-assign]
    operators_of = export_utils._collect_all_valid_cia_ops_for_namespace
    export_utils._collect_all_valid_cia_ops_for_namespace = cache(operators_of)
    LOWERINGS.ops()
    torch.onnx.export(torch.nn.ReLU(), (torch.ones(2),), verbose=False)


_warm_up()
