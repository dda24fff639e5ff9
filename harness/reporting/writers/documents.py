"""index.html and summary.md, from their templates."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from typing import Any

from ...text import printable
from .. import outputs
from ..cards import Card
from ..reasons import specifications
from ..status import FAILURES, OK, exit_status, trouble
from ..templating import TEMPLATES
from ..upstream import upstream
from ..worklist import Worklist
from . import tables
from .drawing import draw


def _render(name: str, worklist: Worklist, **more: Any) -> str:
    report = worklist.report
    text = TEMPLATES.get_template(name).render(
        report=report,
        worklist=worklist,
        fixed=list(map(Card, report.fixed)),
        passing=list(map(Card, report.passing)),
        tone={OK: "warn" if outputs.is_partial(report) else "good", FAILURES: "bad"}.get(exit_status(report), "warn"),
        trouble=report.error or trouble(report),
        outputs=outputs.rows(report),
        coverage=outputs.coverage(report),
        comparisons=tables.comparisons(worklist),
        **more,
    )
    return printable(text)


def page(worklist: Worklist) -> str:
    report, script = worklist.report, TEMPLATES.get_template("report.js.jinja").render()
    return _render(
        "report.html.jinja",
        worklist,
        judged=tables.judged_shares(report),
        matrices=tables.matrices(worklist),
        operators=tables.operators(),
        staircase=tables.staircase,
        draw=draw,
        specifications=specifications,
        upstream=partial(upstream, report),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def summary(worklist: Worklist) -> str:
    return _render("summary.md.jinja", worklist)
