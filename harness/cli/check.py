"""opdiff check."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .options import Cases, Dims, Memory, Out, ReduceTime, SaveIn, Targets, Timeout, dim_bindings


def check(
    model: Annotated[Path, Argument(metavar="MODEL.onnx")],
    sources: Annotated[
        list[str] | None,
        Option(
            "--input", metavar="NAME=FILE", help="A .npy or .pb file; or, without NAME=, a .npz or test-data folder."
        ),
    ] = None,
    dim: Dims = None,
    target: Targets = None,
    timeout: Timeout = None,
    memory: Memory = None,
    reduce_time: ReduceTime = None,
    cases: Cases = None,
    save_in: SaveIn = None,
    out: Out = None,
) -> None:
    """Find where a target gets your own model wrong, and reduce that to a small case."""
    from ..running.plan import from_flags
    from ..running.runs import check_run

    flags = from_flags(
        targets=target, timeout=timeout, memory=memory, reduce_time=reduce_time, cases=cases, save_in=save_in, out=out
    )
    raise Exit(check_run(model, sources or [], dim_bindings(dim or []), flags, Path.cwd()))
