"""Opens a user's model with its inputs, and checks it in a session."""

import tempfile
from pathlib import Path
from typing import Any

from ...generators.model_inputs import RandomInputs
from ...oracles.targets import parse
from ..errors import BadInput
from ..models.inputs import Given, expected_outputs, given_inputs
from ..models.limit import Limit
from ..models.loading import open_model
from ..reporting.events import Noted
from ..reporting.report import Report
from ..running.config import from_project
from ..running.runs import checked_config, run_session
from ..running.session import Session
from .inspection import Inspection

_SETTINGS = {"targets", "timeout", "memory", "reduce_seconds", "cases", "save_in"}


def check_run(path: Path, given: Given, limit: Limit | None, flags: dict[str, Any], project: Path) -> int:
    chosen = from_project(project) | flags
    config = checked_config({name: value for name, value in chosen.items() if name in {*_SETTINGS, "out"}})
    with tempfile.TemporaryDirectory(prefix="opdiff-") as scratch:
        notes: list[str] = []
        opened = open_model(path, Path(scratch), notes.append)
        inputs = RandomInputs(opened.model, *given_inputs(opened.model.graph, given.inputs, given.dims))
        expected = expected_outputs(opened.model.graph, given.inputs, given.outputs)
        if expected and inputs.names:
            raise BadInput(f"expected outputs need every input; give {', '.join(inputs.names[:5])} with --input")
        if expected and (name := next((each for each in config.targets if parse(each).infers), None)):
            raise BadInput(f"{name} gives only shapes, so it cannot be compared with expected outputs")

        def inspect(session: Session) -> None:
            for note in notes:
                session.emit(Noted(note))
            Inspection(session, Path(scratch)).run(opened, inputs, expected, limit)

        settings = {"model": str(path)} | config.model_dump(include=_SETTINGS) | (limit._asdict() if limit else {})
        return run_session(config, Report(settings), inspect)
