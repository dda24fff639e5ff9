"""opdiff env and opdiff bisect, the only commands that download."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def env(
    requirements: Annotated[list[str], Argument(metavar="REQUIREMENT...", help="Such as onnxruntime==1.20.1.")],
    cpu: Annotated[str, Option(metavar="NAME", help="Emulate this CPU, such as neoverse-n1 or Haswell.")] = "",
) -> None:
    """Build or reuse an environment, and print its interpreter for T@PATH."""
    from ...oracles.environments import build

    print(build(requirements, cpu))


def bisect(folder: Annotated[Path, Argument(metavar="CASE_DIR")]) -> None:
    """Find the first release that fails a case and the one that fixed it, and record them in the case."""
    from ..reporting.reasons import history
    from ..running.bisect import bisected
    from ..running.config import Config, from_project
    from ..text import one_line

    answers = bisected(folder, Config(**from_project(Path.cwd())), lambda line: print(one_line(line), flush=True))
    print(one_line(history(answers) or "no other release could be tested"))
