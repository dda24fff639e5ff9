"""opdiff shapes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def shapes(
    model: Annotated[Path, Argument(metavar="MODEL.onnx")],
    dims: Annotated[
        list[str] | None, Option("--dim", metavar="NAME=N", help="Fix an input dim; NAME>=N bounds it.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="OUT.onnx", help="Write the model with its shapes declared.")
    ] = None,
) -> None:
    """Infer the dtype and symbolic shape of every value, and say what stays unknown and why."""
    from ..text import printable
    from .shape_report import report_shapes

    for line in report_shapes(model, dims or [], output):
        print(printable(line).replace("\n", "\\n"))
