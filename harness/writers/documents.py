"""index.html and summary.md, from their templates."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ..report import Report
from ..text import one_line, printable
from . import tables
from .cards import Card, code_block, code_span
from .drawing import draw
from .terminal import count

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


def _headline(report: Report) -> tuple[str, str]:
    """A tone and a sentence. A run that broke, or checked nothing, must not look like a clean one."""
    idle = [name for name, results in report.targets.items() if not results.judged]
    if report.new:
        return "bad", count(len(report.new), "new finding")
    if report.faults:
        return "warn", "Nothing new, but opdiff itself failed"
    if len(idle) == len(report.targets):
        return "warn", "Nothing was judged"
    if idle:
        return "warn", f"Nothing new, but {count(len(idle), 'target')} judged nothing"
    return "good", "Nothing new"


_TEMPLATES.filters.update(
    block=code_block,
    span=code_span,
    cell=lambda text: code_span(text).replace("|", "\\|"),
    counted=count,
    duration=_duration,
    failures=tables.failures,
    line=one_line,
    thousands="{:,}".format,
)


def _render(name: str, report: Report, **more: Any) -> str:
    return printable(_TEMPLATES.get_template(name).render(report=report, **more))


def _overview(report: Report) -> dict[str, Any]:
    groups = {name: list(map(Card, getattr(report, name))) for name in ("new", "known", "flaky", "fixed")}
    tone, headline = _headline(report)
    return groups | {"tone": tone, "headline": headline, "comparisons": tables.comparisons(report)}


def page(report: Report) -> str:
    script = _render("report.js.jinja", report)
    return _render(
        "report.html.jinja",
        report,
        **_overview(report),
        matrices=tables.matrices(report),
        staircase=tables.staircase,
        draw=draw,
        upstream=partial(_render, "upstream.md.jinja", report),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def summary(report: Report) -> str:
    return _render("summary.md.jinja", report, **_overview(report))
