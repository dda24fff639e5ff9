"""opdiff check."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .options import Atol, Cases, Dims, Inputs, Memory, Out, ReduceTime, Rtol, SaveIn, Targets, Timeout


def check(
    model: Annotated[Path, Argument(metavar="MODEL.onnx")],
    sources: Inputs = None,
    expect: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="An output as you expect it, like --input.")
    ] = None,
    dim: Dims = None,
    rtol: Rtol = None,
    atol: Atol = None,
    target: Targets = None,
    timeout: Timeout = None,
    memory: Memory = None,
    reduce_time: ReduceTime = None,
    cases: Cases = None,
    save_in: SaveIn = None,
    out: Out = None,
) -> None:
    """Say whether a target gets your own model right, and reduce what it gets wrong to a small case."""
    from ..check.command import check_run
    from ..models.inputs import Given
    from ..models.limit import Limit
    from ..onnx_files import dim_bindings
    from ..running.config import from_flags

    flags = from_flags(targets=target, timeout=timeout, memory=memory, reduce_time=reduce_time)
    flags |= from_flags(cases=cases, save_in=save_in, out=out)
    given = Given(sources or [], dim_bindings(dim or []), expect or [])
    raise Exit(check_run(model, given, Limit.of(rtol, atol), flags, Path.cwd()))
