"""index.html and summary.md, from their templates."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ...baseline.case import Outcome
from ...text import count, one_line, printable
from ..report import Report
from ..status import BAD_INPUT, FAILURES, OK, exit_status, headline, shortfall
from . import tables
from .cards import Card, code_block, code_span
from .drawing import draw

_TEMPLATES = Environment(
    loader=PackageLoader(__package__.rpartition(".")[0]),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


_TEMPLATES.filters.update(
    block=code_block,
    span=code_span,
    cell=lambda text: code_span(text).replace("|", "\\|"),
    counted=count,
    duration=_duration,
    line=one_line,
    thousands="{:,}".format,
)


def _render(name: str, report: Report, **more: Any) -> str:
    return printable(_TEMPLATES.get_template(name).render(report=report, **more))


def _overview(report: Report) -> dict[str, Any]:
    entries = {str(outcome): report.entries(outcome) for outcome in Outcome}
    groups = {
        name: list(map(Card, each))
        for name, each in (entries | {"fixed": report.fixed, "passing": report.passing}).items()
    }
    status = exit_status(report)
    tone, trouble = (
        {OK: "good", FAILURES: "bad"}.get(status, "warn"),
        report.error or (status == BAD_INPUT and shortfall(report)),
    )
    return groups | {
        "tone": tone,
        "headline": headline(report),
        "trouble": trouble,
        "comparisons": tables.comparisons(report),
    }


def page(report: Report) -> str:
    script = _render("report.js.jinja", report)
    return _render(
        "report.html.jinja",
        report,
        **_overview(report),
        judged=tables.judged_shares(report),
        matrices=tables.matrices(report),
        staircase=tables.staircase,
        draw=draw,
        upstream=partial(_render, "upstream.md.jinja", report),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def summary(report: Report) -> str:
    return _render("summary.md.jinja", report, **_overview(report))
