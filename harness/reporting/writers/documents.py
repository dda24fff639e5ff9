"""index.html, summary.md and junit.xml, from their templates."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from ....engine.ir.dtypes import NAMES
from ....generators.nodes import GENERATORS
from ...text import printable
from .. import outputs
from ..cards import Card
from ..reasons import specifications
from ..status import BAD_INPUT, FAILURES, OK, exit_status, shortfall, trouble
from ..templating import TEMPLATES
from ..upstream import upstream
from ..worklist import Worklist
from .drawing import draw
from .matrix import matrix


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
        **more,
    )
    return printable(text)


def page(worklist: Worklist) -> str:
    report, script = worklist.report, TEMPLATES.get_template("report.js.jinja").render()
    targets = (name for names in worklist.products.values() for name in reversed(names))
    return _render(
        "report.html.jinja",
        worklist,
        judged={op: judged / total for op, (judged, total) in report.judged.items() if judged < total},
        matrices={name: rows for name in targets if (rows := matrix(worklist, name))},
        operators=GENERATORS.ops(),
        dtypes=[*NAMES.values(), "sequence"],
        folder=Path.cwd().name,
        draw=draw,
        specifications=specifications,
        upstream=partial(upstream, worklist),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def summary(worklist: Worklist) -> str:
    return _render("summary.md.jinja", worklist)


def junit(worklist: Worklist) -> str:
    report, status = worklist.report, exit_status(worklist.report)
    # Whatever fails the run has to fail a test.
    is_unlisted = status == BAD_INPUT or (status == FAILURES and not report.unexplained and not report.unexpected)
    error = report.error or shortfall(report) or worklist.headline
    return _render("junit.xml.jinja", worklist, error=error if is_unlisted else "")
