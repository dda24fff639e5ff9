"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..errors import BadInput

if TYPE_CHECKING:
    from ..running.config import Config

Targets = Annotated[
    list[str] | None,
    Option(
        "--target", metavar="T", help="A name from `opdiff targets`, or module:function; add @PYTHON to run it there."
    ),
]
Cases = Annotated[Path | None, Option(metavar="DIR", help="The folder of saved cases.", show_default="./cases")]
SaveIn = Annotated[Path | None, Option(metavar="DIR", help="Save findings here, and leave --cases as it is.")]
ReduceTime = Annotated[str | None, Option(metavar="DURATION", help="Per finding.", show_default="30s")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where to report.", show_default="a new folder in ./reports")]
Timeout = Annotated[str | None, Option(metavar="DURATION", help="When a model counts as hung.", show_default="10s")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The memory cap of each worker.", show_default="4G")]
Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="NAME=FILE", help="A .npy or .pb file; or, without NAME=, a .npz or test-data folder."),
]
Dims = Annotated[list[str] | None, Option("--dim", metavar="NAME=N", help="Fix the length of an input dim.")]


def case_settings(cases: Path | None, *, may_be_missing: bool = False, **flags: Any) -> "Config":
    """Returns the settings of a command that works on a folder of cases."""
    from ..running.config import Config, from_flags, from_project

    config = Config(**from_project(Path.cwd()) | from_flags(cases=cases, **flags))
    if not (may_be_missing or Path(config.cases).is_dir()):
        raise BadInput(f"there is no folder {config.cases}; name the folder of cases with --cases")
    return config
