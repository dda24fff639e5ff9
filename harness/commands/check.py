"""opdiff check."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .options import Cases, Dims, Memory, Out, Targets, Timeout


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
    cases: Cases = None,
    out: Out = None,
) -> None:
    """Find where a target gets your own model wrong, and reduce that to a small case."""
    from ..runs import check_run
    from ..settings import dim_bindings, from_flags

    flags = from_flags(targets=target, timeout=timeout, memory=memory, cases=cases, out=out)
    raise Exit(check_run(model, sources or [], dim_bindings(dim or []), flags, Path.cwd()))
