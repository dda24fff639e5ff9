"""opdiff replay."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..errors import BadInput
from .options import Memory, Targets, Timeout, case_settings


def replay(
    folders: Annotated[
        list[Path], Argument(metavar="CASE_DIR...", help="Folders in the ONNX backend-test layout, or folders of such.")
    ],
    target: Targets = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of case, target and verdict.")] = False,
    timeout: Timeout = None,
    memory: Memory = None,
) -> None:
    """Run cases again, by default on their own targets."""
    from ..baseline import replay
    from ..baseline.layout import case_folders
    from ..baseline.replay import open_saved
    from ..judging.runner import Runner
    from ..judging.verdicts import Verdict
    from ..judging.workers import Workers
    from ..reporting.writers.replayed import show
    from ..reporting.writers.terminal import console
    from ..triage.recheck import recheck

    config = case_settings(None, may_be_missing=True, timeout=timeout, memory=memory)
    opened, refused, rows = [], [], []
    for folder in (each for given in folders for each in case_folders(given)):
        try:
            opened.append(open_saved(folder))
        except BadInput as error:
            refused.append(str(error))
    with Workers(config.timeout, config.memory) as workers:
        runner = Runner(workers)
        workers.launch(name for saved in opened for name in target or saved.targets)
        for saved in opened:
            observations, remarks = {}, {}
            for name in target or saved.targets:
                replayed = recheck(runner, name, saved) if saved.case else None
                seen = observations[name] = replayed.seen if replayed else replay.rerun(runner, name, saved.example)
                remarks[name] = replayed.remark if replayed and replayed.case.is_about(name) else ""
                row = {"case": str(saved.folder), "target": name, "verdict": seen.verdict}
                rows.append(row | {"detail": seen.judgement.detail, "remark": remarks[name]})
            if not as_json:
                show(console(), runner, saved, observations, remarks)
    failing = {row["case"] for row in rows if Verdict(row["verdict"]).is_finding}
    if as_json and opened:
        print(json.dumps(rows, indent=2))
    elif len(opened) > 1:
        print(f"{len(failing):,} of {len(opened):,} cases fail")
    if refused:
        raise BadInput("; ".join(refused))
    raise Exit(int(bool(failing)))
