"""The templates of the pages, with the filters that keep a model's or a target's text from being read as markup."""

import re
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ...engine.ir.graph import bare
from ...oracles.targets import product_of
from ..text import count, one_line

SYMPTOMS = {"value": "wrong values", "shape": "wrong shape", "dtype": "wrong dtype", "timeout": "hang"}
"""The verdicts that are no words for a reader."""
TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(["html.jinja", "xml.jinja"]),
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


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code_span(text: str) -> str:
    """Returns Markdown in which nothing of `text` is markup, a link or a mention."""
    line = one_line(text) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def _code_block(text: str, language: str = "") -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


TEMPLATES.filters.update(
    added=lambda tables: sum(map(Counter, tables), Counter()),
    bare=bare,
    block=_code_block,
    span=_code_span,
    cell=lambda text: _code_span(text).replace("|", "\\|"),
    counted=count,
    duration=_duration,
    line=one_line,
    product=product_of,
    tallied=lambda counts: ", ".join(f"{number} {name}" for name, number in sorted(counts.items())),
    thousands="{:,}".format,
    worded=lambda verdict: SYMPTOMS.get(verdict, verdict),
)
