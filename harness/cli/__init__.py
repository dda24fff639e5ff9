"""The command line. Each command imports what it needs only when it runs, so that --help is quick.

Exit status: 0 nothing new, 1 an unexplained failure, 2 bad usage or input, 3 opdiff itself failed.
"""

import os
import sys
import traceback
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

import typer

from .accept import accept
from .bugs import list_bugs
from .check import check
from .diff import diff
from .fuzz import fuzz
from .listings import ops, targets
from .maintenance import prune, refresh
from .releases import bisect, env
from .replay import replay
from .shapes import shapes

app = typer.Typer(
    help="Find where an ONNX implementation departs from the specification.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fuzz, replay, accept, refresh, prune, check, diff, shapes, env, bisect, targets, ops):
    app.command()(command)
app.command("list")(list_bugs)


def main() -> None:
    # Idle threads of OpenBLAS spin, which costs more than they save on the engine's products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform != "linux":
        print(f"opdiff: it runs only on Linux, and this is {sys.platform}; use a container or WSL", file=sys.stderr)
        sys.exit(2)
    try:
        app(prog_name="opdiff")
    except SystemExit as stop:
        # Typer leaves with the error of usage still in hand; a run that has reported leaves with typer.Exit.
        if stop.code == 2 and not isinstance(stop.__context__, typer.Exit):
            _retract("a later command was not understood")
        raise
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    from ...oracles.targets import TargetError
    from ..errors import BadInput
    from ..text import one_line, printable

    _retract(str(error))
    if isinstance(error, BadInput | TargetError | OSError):
        print(f"opdiff: {one_line(str(error))}", file=sys.stderr)
        return 2
    print(printable("".join(traceback.format_exception(error))), file=sys.stderr)
    print("opdiff: this is a fault of opdiff itself; please report it", file=sys.stderr)
    return 3


def _retract(why: str) -> None:
    """Marks an earlier report in --out as failed. Other flags are not parsed, since they may be what is wrong."""
    if sys.argv[1:2] not in (["fuzz"], ["check"]):
        return
    from ..errors import BadInput
    from ..reporting.writers.files import retract
    from ..running.config import project_table

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", nargs="?")
    if out := parser.parse_known_args(sys.argv[2:])[0].out:
        retract(Path(out), why)
        return
    with suppress(BadInput):
        path, table = project_table(Path.cwd())
        if isinstance(out := table.get("out"), str):
            retract(path.parent / out, why)
