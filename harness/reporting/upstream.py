"""Text for an upstream bug report. It pastes whole, and names no folder of this machine."""

import os
import re

from .reasons import specifications
from .templating import TEMPLATES
from .worklist import Item, Worklist

_PATH = re.compile(r"(?<![\w:/.~-])(/[^\s/'\"`:]+/[^\s/'\"`:]+)((?:/[^\s/'\"`:]+)*)")


def upstream(worklist: Worklist, item: Item) -> str:
    template = TEMPLATES.get_template("upstream.md.jinja")
    text = template.render(worklist=worklist, item=item, links=specifications(item.card.as_seen))
    text = text.replace(os.getcwd(), ".") if len(os.getcwd()) > 1 else text
    return _PATH.sub(lambda path: os.path.basename(path[0]) if os.path.exists(path[1]) else path[0], text)
