"""opdiff replay."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .options import Memory, Targets, Timeout


def replay(
    folders: Annotated[list[Path], Argument(metavar="CASE_DIR...", help="Folders in the ONNX backend-test layout.")],
    target: Targets = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of case, target and verdict.")] = False,
    timeout: Timeout = None,
    memory: Memory = None,
) -> None:
    """Run cases again, by default on their own targets."""
    from ..judge import Judge
    from ..replay import open_saved, rerun
    from ..settings import from_flags, from_project
    from ..writers.replayed import show
    from ..writers.terminal import console

    settings = from_project(Path.cwd()) | from_flags(timeout=timeout, memory=memory)
    opened = [open_saved(folder) for folder in folders]
    results = []
    with Judge(**{name: settings[name] for name in ("timeout", "memory") if name in settings}) as judge:
        judge.launch(name for saved in opened for name in target or saved.targets)
        for saved in opened:
            judgements = {name: rerun(judge, name, saved.example, saved.case) for name in target or saved.targets}
            results += [(saved.folder, name, judgement) for name, judgement in judgements.items()]
            if not as_json:
                show(console(), judge, saved, judgements)
    if as_json:
        rows = [{"case": str(f), "target": t, "verdict": j.verdict, "detail": j.detail} for f, t, j in results]
        print(json.dumps(rows, indent=2))
    raise Exit(int(any(judgement.verdict.is_finding for _, _, judgement in results)))
