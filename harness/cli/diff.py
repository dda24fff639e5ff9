"""opdiff diff."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from .options import Atol, Dims, Inputs, Out, Rtol


def diff(
    first: Annotated[Path, Argument(metavar="A.onnx")],
    second: Annotated[Path, Argument(metavar="B.onnx")],
    sources: Inputs = None,
    dim: Dims = None,
    rtol: Rtol = None,
    atol: Atol = None,
    out: Out = None,
) -> None:
    """Say whether two models compute the same, which node makes them differ, and which must stay float32."""
    from ..diff.command import diff_run
    from ..models.inputs import Given
    from ..models.limit import Limit
    from ..onnx_files import dim_bindings

    given = Given(sources or [], dim_bindings(dim or []))
    raise Exit(diff_run(first, second, given, Limit.of(rtol, atol), str(out or "")))
