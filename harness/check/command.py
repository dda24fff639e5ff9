"""Opens a user's model with its inputs, and checks it in a session."""

import tempfile
from pathlib import Path
from typing import Any

from ..errors import BadInput
from ..models.inputs import Given, expected_outputs, given_inputs
from ..models.loading import open_model
from ..models.random_inputs import RandomInputs
from ..reporting.report import Report
from ..running.config import from_project
from ..running.runs import checked_config, run_session
from .inspection import Inspection

_SETTINGS = {"targets", "timeout", "memory", "reduce_seconds", "cases", "save_in"}


def check_run(path: Path, given: Given, flags: dict[str, Any], project: Path) -> int:
    chosen = from_project(project) | flags
    config = checked_config({name: value for name, value in chosen.items() if name in {*_SETTINGS, "out"}})
    with tempfile.TemporaryDirectory(prefix="opdiff-") as scratch:
        opened = open_model(path, Path(scratch))
        inputs = RandomInputs(opened.model, *given_inputs(opened.model.graph, given.inputs, given.dims))
        expected = expected_outputs(opened.model.graph, given.inputs, given.outputs)
        if expected and inputs.names:
            raise BadInput(f"expected outputs need every input; give {', '.join(inputs.names[:5])} with --input")
        report = Report({"model": str(path)} | config.model_dump(include=_SETTINGS))
        return run_session(
            config, report, lambda session: Inspection(session, Path(scratch)).run(opened, inputs, expected)
        )
