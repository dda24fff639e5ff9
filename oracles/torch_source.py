"""Writes a model's torch lowering as plain torch, for a script that runs without opdiff."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx.node import _get_qualified_name
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._pytree import tree_leaves

from ..engine.ir.graph import Model
from ..engine.numerics.tensor import Feeds
from .lowering import from_torch, run_graph, to_torch

_ASSERTIONS = re.compile(r"_assert|sym_constrain")


def _source(value: Any, name_of: Callable[[Any], str]) -> str:
    def each(items: Iterable[Any]) -> str:
        return ", ".join(_source(item, name_of) for item in items)

    if isinstance(value, Tensor | torch.fx.Node):
        return name_of(value)
    if isinstance(value, np.ndarray | np.generic):
        return _source(value.tolist(), name_of)
    if isinstance(value, list | tuple):
        return f"[{each(value)}]" if isinstance(value, list) else f"({each(value)}{',' if len(value) == 1 else ''})"
    if isinstance(value, slice):
        return f"slice({each([value.start, value.stop, value.step])})"
    is_odd = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if is_odd else repr(str(value) if isinstance(value, torch.device) else value)


def _call(function: str, args: Sequence[Any], kwargs: dict[str, Any], name_of: Callable[[Any], str]) -> str:
    words = [*(_source(each, name_of) for each in args), *(f"{k}={_source(v, name_of)}" for k, v in kwargs.items())]
    if not function.startswith("torch.Tensor."):
        return f"{function.removeprefix('_')}({', '.join(words)})"
    member, is_property, _ = function.removeprefix("torch.Tensor.").partition(".__get__")
    return f"{words[0]}.{member}" + ("" if is_property else f"({', '.join(words[1:])})")


def _constant(tensor: Tensor) -> str:
    flat = tensor.reshape(-1)
    is_uniform = flat.numel() > 1 and bool((flat == flat[0]).all())
    elements = _source((flat[0] if is_uniform else flat).tolist(), str)
    spread = f".expand({tuple(tensor.shape)}).clone()" if is_uniform else f".reshape({tuple(tensor.shape)})"
    return f"torch.tensor({elements}, dtype={tensor.dtype}){spread * (is_uniform or tensor.ndim != 1)}"


def _is_numpys(dtype: torch.dtype) -> bool:
    return not re.search("bfloat|float8", str(dtype))


def _fed(feed: str, tensor: Tensor) -> str:
    return (
        f"torch.tensor({feed})"
        if _is_numpys(tensor.dtype)
        else f"torch.tensor({feed}.astype(float)).to({tensor.dtype})"
    )


def _result(name: str, tensor: Tensor) -> str:
    dtype = from_torch(tensor.new_empty(0)).dtype.name
    return f"{name}.numpy()" if _is_numpys(tensor.dtype) else f"{name}.float().numpy().astype(ml_dtypes.{dtype})"


def _needed(lines: Sequence[tuple[list[str], str]], last: str) -> list[str]:
    """A line defines some names. One that defines none is run for its effect."""
    kept, used = [last], set(re.findall(r"\w+", last))
    for names, text in reversed(lines):
        if not names or used.intersection(names):
            used.update(re.findall(r"\w+", text))
            kept.append(text)
    return kept[::-1]


class _Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[list[str], str]] = []
        self._names: dict[int, tuple[str, Tensor]] = {}

    def define(self, tensors: Sequence[Tensor], source: str, unpacks: bool = False) -> None:
        names = [f"t{len(self.lines)}{f'_{at}' * unpacks}" for at in range(len(tensors))]
        # Each tensor is kept, or another could get its id.
        self._names |= {id(tensor): (name, tensor) for name, tensor in zip(names, tensors)}
        self.lines.append((names, f"{', '.join(names)}{',' if unpacks and len(names) == 1 else ''} = {source}"))

    def name_of(self, tensor: Tensor) -> str:
        if id(tensor) not in self._names:
            self.define([tensor], _constant(tensor))
        return self._names[id(tensor)][0]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = resolve_name(func) or _get_qualified_name(func)
        source = _call(name, args, kwargs or {}, self.name_of)
        # It stands if the call raises.
        self.lines.append(([], source))
        result = func(*args, **kwargs or {})
        if not re.search(r"[a-z]_$|__(setitem|i[a-z]+(?<!int|dex|ter|ert))__$", name):
            self.lines.pop()
            if tensors := [each for each in tree_leaves(result) if isinstance(each, Tensor)]:
                self.define(tensors, source, not isinstance(result, Tensor))
        return result


def eager(model: Model, feeds: Feeds) -> str:
    """Statements that go from `feeds` to `outputs`, or up to the call that raises."""
    recorder, scope = _Recorder(), {name: to_torch(feed) for name, feed in feeds.items()}
    for name, value in scope.items():
        for at, tensor in enumerate(value if isinstance(value, list) else [] if value is None else [value]):
            recorder.define([tensor], _fed(f"feeds[{name!r}]" + (f"[{at}]" if isinstance(value, list) else ""), tensor))
    outputs: list[Any] = []
    with suppress(Exception), recorder:
        outputs = run_graph(model.graph, model, scope)

    def shown(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(shown, value))}]"
        return "None" if value is None else _result(recorder.name_of(value), value)

    last = f"outputs = {shown(outputs)}"
    return "\n".join(_needed(recorder.lines, last))


def exported(
    program: torch.export.ExportedProgram,
    inputs: dict[str, Tensor],
    samples: Sequence[Tensor],
    dynamic: Sequence[Any],
    optimize: bool,
) -> str:
    """Statements that export the traced module, and run the result on onnxruntime."""
    constants = {
        name: program.constants[key] for name, key in program.graph_signature.inputs_to_lifted_tensor_constants.items()
    }
    lines, parameters, results = list[tuple[list[str], str]](), [], ""
    for node in program.graph.nodes:
        if node.name in constants:
            lines.append(([node.name], f"{node.name} = {_constant(constants[node.name])}"))
        elif node.op == "placeholder":
            parameters.append(node.name)
        elif node.op == "output":
            results = f"return {_source(tuple(node.args[0]), str)}"
        elif node.op != "call_function":
            raise NotImplementedError("a subgraph")
        elif not _ASSERTIONS.search(name := _get_qualified_name(node.target)):
            changes_operand = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
            lines.append(
                (
                    [] if changes_operand else [node.name],
                    f"{node.name} = {_call(name, node.args, dict(node.kwargs), str)}",
                )
            )
    shapes = [f"{{{', '.join(f'{at}: torch.export.Dim.DYNAMIC' for at in dims or ())}}}" for dims in dynamic]
    options = (f", dynamic_shapes=[{', '.join(shapes)}]" if any(dynamic) else "") + f", optimize={optimize}"
    made = "".join(f"torch.ones({tuple(each.shape)}, dtype={each.dtype}), " for each in samples)
    return "\n".join(
        [
            "class Model(torch.nn.Module):",
            f"    def forward({', '.join(['self', *parameters])}):",
            *(f"        {line}" for line in _needed(lines, results)),
            "",
            f"program = torch.onnx.export(Model().eval(), ({made.rstrip()}){options})",
            f"results = program({', '.join(_fed(f'feeds[{name!r}]', each) for name, each in inputs.items())})",
            "outputs = [(y.float() if y.dtype == torch.bfloat16 else y).numpy() for y in results]",
        ]
    )
