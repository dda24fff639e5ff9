"""Text for an upstream bug report. It pastes whole, and names no folder of this machine."""

import os
import re

from .reasons import specifications
from .templating import TEMPLATES
from .worklist import Item, Worklist

_PATH = re.compile(r"(?<![\w:/.~-])(/[^\s/'\"`:]+/[^\s/'\"`:]+)((?:/[^\s/'\"`:]+)*)")
_LONGEST_SCRIPT = 120


def _without_folders(text: str) -> str:
    return _PATH.sub(lambda path: os.path.basename(path[0]) if os.path.exists(path[1]) else path[0], text)


def upstream(worklist: Worklist, item: Item) -> str:
    card, case = item.card, item.card.as_seen
    is_pasted = len(card.script.splitlines()) <= _LONGEST_SCRIPT and "import main" not in card.script
    text = TEMPLATES.get_template("upstream.md.jinja").render(
        item=item,
        card=card,
        case=case,
        version=worklist.version(card.entry.target) or case.version_of(card.entry.target),
        links=specifications(case),
        is_standard=not any("::" in op for op in case.signature.ops),
        script=card.script if is_pasted else "",
        environment=worklist.report.environment,
    )
    return _without_folders(text.replace(os.getcwd(), ".") if len(os.getcwd()) > 1 else text)
