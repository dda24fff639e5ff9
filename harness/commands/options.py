"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Targets = Annotated[
    list[str] | None,
    Option(
        "--target", metavar="T", help="A name from `opdiff targets`, or module:function; add @PYTHON to run it there."
    ),
]
Cases = Annotated[Path | None, Option(metavar="DIR", help="The folder of saved cases.", show_default="./cases")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where to report.", show_default="a new folder in ./reports")]
Timeout = Annotated[str | None, Option(metavar="DURATION", help="When a model counts as hung.", show_default="10s")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The memory cap of each worker.", show_default="4G")]
Dims = Annotated[list[str] | None, Option("--dim", metavar="NAME=N", help="Fix the length of an input dim.")]
