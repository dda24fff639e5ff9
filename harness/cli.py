"""The command line. Exit status: 0 nothing new, 1 a finding, 2 bad usage or input, 3 opdiff itself failed."""

import sys
import traceback

import typer

from .commands.accept import accept
from .commands.check import check
from .commands.fuzz import fuzz
from .commands.listings import ops, targets
from .commands.replay import replay
from .commands.shapes import shapes

app = typer.Typer(
    help="Find where an ONNX implementation departs from the specification.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fuzz, replay, accept, check, shapes, targets, ops):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="opdiff")
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    from ..oracles.targets import TargetError
    from .errors import BadInput
    from .text import one_line, printable

    if isinstance(error, BadInput | TargetError | OSError):
        print(f"opdiff: {one_line(str(error))}", file=sys.stderr)
        return 2
    print(printable("".join(traceback.format_exception(error))), file=sys.stderr)
    print("opdiff: this is a fault of opdiff itself; please report it", file=sys.stderr)
    return 3
