"""Turns a model's torch lowering into a module that `torch.export` can trace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from ..engine.ir.dtypes import FLOAT32, FLOAT64
from ..engine.ir.graph import Model, element_type
from ..engine.ir.proto import to_proto
from ..engine.numerics.tensor import Feeds
from ..engine.registry import Function, Table, resolve
from . import wire
from .lowering import LOWERINGS, from_torch, run_graph, to_torch

_ROLL = "opdiff::Roll"


class _ComplexRolls(Table[Function]):
    """The lowerings, with each float tensor rolled as the real part of a complex one."""

    def find(self, op: str, opset: int, dialect: str = "") -> Function | None:
        return _complex_roll if op == _ROLL else LOWERINGS.find(op, opset, dialect)


def _complex_roll(x: Tensor, *, shifts: Sequence[int], dims: Sequence[int] | None) -> Tensor:
    if x.dtype not in (torch.float32, torch.float64):
        return torch.roll(x, tuple(shifts), tuple(dims or ()))
    pairs = torch.stack([x, torch.zeros_like(x)], -1)
    rolled = torch.view_as_real(torch.roll(torch.view_as_complex(pairs), tuple(shifts), tuple(dims or ())))
    # Exact, and wrong if the two parts were mixed up.
    return rolled[..., 0] - rolled[..., 1]


def rolls_floats(model: Model, feeds: Feeds) -> bool:
    return _ROLL in model.ops and any(feed.dtype in (FLOAT32, FLOAT64) for feed in feeds.values())


class _ConstantsStayReal(TorchFunctionMode):
    """Computes outside the trace whatever rests on constants alone, so that a lowering can read a shape or an axis."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor | torch.SymInt)]
        if operands and all(type(each) is Tensor and not is_fake(each) for each in operands):
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                return func(*args, **kwargs or {})
        return func(*args, **kwargs or {})


@dataclass(frozen=True, eq=False)
class Traceable:
    identity: bytes
    """All that its trace depends on. A reducer asks about many models that differ only in values or opset."""
    function: Callable[..., list[Any]]
    names: list[str]
    inputs: list[Tensor]
    samples: list[Tensor]
    """To trace with. Their dynamic dims are at least 2, as torch takes 0 and 1 for constants."""
    dynamic: list[dict[int, Any] | None]
    expected: list[Any]
    """What torch itself gives, as arrays."""

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traceable) and self.identity == other.identity


class Together(torch.nn.Module):
    """Several models side by side."""

    def __init__(self, parts: Sequence[Traceable]) -> None:
        super().__init__()
        self.parts = parts

    def forward(self, *inputs: Tensor) -> tuple[Any, ...]:
        remaining = iter(inputs)
        with _ConstantsStayReal():
            return tuple(each for part in self.parts for each in part.function(*(next(remaining) for _ in part.inputs)))

    def trace(self) -> torch.export.ExportedProgram:
        dynamic = tuple(dims for part in self.parts for dims in part.dynamic)
        samples = tuple(sample for part in self.parts for sample in part.samples)
        return torch.export.export(self, samples, dynamic_shapes=(dynamic,) if any(dynamic) else None)


def _forms(model: Model, feeds: Feeds, table: Table[Function]) -> Iterator[Traceable]:
    """Most general first: dynamic dims, then static ones, then with the inputs that look like parameters fixed."""
    graph = model.graph
    tensors = {name: to_torch(feed) for name, feed in feeds.items()}
    expected = [from_torch(output) for output in run_graph(graph, model, tensors, table)]
    literal = tuple(node for node in graph.nodes if node.op == "Constant")
    names = [*graph.initializers, *(node.outputs[0] for node in literal)]
    constant = replace(graph, nodes=literal, outputs=dict.fromkeys(names))  # type: ignore[arg-type]
    constants = dict(zip(names, run_graph(constant, model, {}, table)))
    rest = replace(graph, nodes=tuple(node for node in graph.nodes if node.op != "Constant"))
    axes = {
        name: [at for at, dim in enumerate(element_type(graph.inputs[name]).dims or ()) if not isinstance(dim, int)]
        for name in feeds
    }
    leading = {name for node in graph.nodes for name in node.inputs[:1]}
    data = [
        name
        for name, feed in feeds.items()
        if name in leading or feed.ndim > 1 or (feed.dtype.kind not in "iub" and feed.size > 1)
    ]

    versions = [resolve(node, model)[1].version for node in graph.walk()]
    structure = [to_proto(model).graph.SerializeToString(), versions, model.dialect, table is LOWERINGS]

    def form(traced: list[str], dynamic: bool) -> Traceable:
        def function(*inputs: Tensor) -> list[Any]:
            return run_graph(rest, model, constants | tensors | dict(zip(traced, inputs)), table)

        def sample(name: str) -> Tensor:
            shape = [max(n, 2) if dynamic and at in axes[name] else n for at, n in enumerate(tensors[name].shape)]
            return torch.empty(shape, dtype=tensors[name].dtype)

        dims = [dict.fromkeys(axes[name], torch.export.Dim.DYNAMIC) or None if dynamic else None for name in traced]
        samples = list(map(sample, traced))
        fixed = {name: feed for name, feed in feeds.items() if name not in traced}
        identity = wire.pack([structure, fixed, dynamic, [each.shape for each in samples]])
        return Traceable(identity, function, traced, [tensors[name] for name in traced], samples, dims, expected)

    for dynamic in (True, False) if any(axes.values()) else (False,):
        yield form(list(feeds), dynamic)
        if len(data) < len(feeds):
            yield form(data, dynamic)


def misfit(outputs: Sequence[Any], expected: Sequence[Any]) -> tuple[float, float]:
    """How many elements are plainly different, and how far the furthest is. It ranks results; it gives no verdict."""
    if [(each.dtype, each.shape) for each in outputs] != [(each.dtype, each.shape) for each in expected]:
        return np.inf, np.inf
    count = furthest = 0.0
    for ours, theirs in zip(outputs, expected):
        with np.errstate(all="ignore"):
            a, b = ours.astype(FLOAT64), theirs.astype(FLOAT64)
            gap = np.nan_to_num(np.abs(a - b) / (1 + np.abs(b)), nan=np.inf)
            gap = np.where((ours == theirs) | (np.isnan(a) & np.isnan(b)), 0.0, gap)
        count += np.sum(ours != theirs if ours.dtype.kind in "biu" else gap > (1e-4 if ours.itemsize > 2 else 3e-2))
        furthest = max(furthest, gap.max(initial=0.0))
    return count, furthest


@lru_cache(64)
def trace(form: Traceable) -> tuple[torch.export.ExportedProgram, torch.nn.Module]:
    program = Together([form]).trace()
    return program, program.module()


def traced(model: Model, feeds: Feeds, complex_rolls: bool = False) -> tuple[Traceable, torch.export.ExportedProgram]:
    """A form whose trace holds for these feeds. Where there is none, the lowering is to blame, not the exporter."""
    if not all(isinstance(feed, np.ndarray) for feed in feeds.values()):
        raise NotImplementedError("only tensors are exported as inputs")
    reason = "it gives other results than the lowering"
    for form in _forms(model, feeds, _ComplexRolls("") if complex_rolls else LOWERINGS):
        if not all(isinstance(each, np.ndarray) and each.dtype.kind != "c" for each in form.expected):
            raise NotImplementedError("only real tensors are exported as outputs")
        try:
            program, module = trace(form)
            # This also checks what the trace assumed about the dynamic dims.
            results = module(*(each.clone() for each in form.inputs))
            if not misfit([from_torch(each) for each in results], form.expected)[0]:
                return form, program
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
    raise NotImplementedError(f"torch.export cannot trace the lowering: {reason}")
