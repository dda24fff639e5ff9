"""opdiff diff."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from .options import Dims, Inputs, Out


def diff(
    first: Annotated[Path, Argument(metavar="A.onnx")],
    second: Annotated[Path, Argument(metavar="B.onnx")],
    sources: Inputs = None,
    dim: Dims = None,
    out: Out = None,
) -> None:
    """Say whether two models compute the same, where they part, and which nodes add the most error."""
    from ..diff.command import diff_run
    from ..models.inputs import Given
    from ..onnx_files import dim_bindings

    raise Exit(diff_run(first, second, Given(sources or [], dim_bindings(dim or [])), str(out or "")))
