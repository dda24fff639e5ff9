"""Text for an upstream bug report. It pastes whole, and names no folder of this machine."""

import os
import re

from .reasons import specifications
from .report import Report
from .templating import TEMPLATES
from .worklist import Item

_PATH = re.compile(r"(?<![\w:/.~-])(/[^\s/'\"`:]+/[^\s/'\"`:]+)((?:/[^\s/'\"`:]+)*)")
_LONGEST_SCRIPT = 120


def _without_folders(text: str) -> str:
    return _PATH.sub(lambda path: os.path.basename(path[0]) if os.path.exists(path[1]) else path[0], text)


def upstream(report: Report, item: Item) -> str:
    card, case = item.card, item.card.case
    assert case
    said = case.answers.get(card.entry.target)
    version = report.targets[card.entry.target].version if card.entry.target in report.targets else ""
    script = (
        card.script if len(card.script.splitlines()) <= _LONGEST_SCRIPT and "import main" not in card.script else ""
    )
    text = TEMPLATES.get_template("upstream.md.jinja").render(
        item=item,
        card=card,
        case=case,
        version=version or (said["version"] if said else case.version),
        links=specifications(case),
        is_standard=not any("::" in op for op in case.signature.ops),
        script=script,
        environment=report.environment,
    )
    return _without_folders(text.replace(os.getcwd(), ".") if len(os.getcwd()) > 1 else text)
