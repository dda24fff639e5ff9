"""The bugs of a folder of cases, for `opdiff list`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...text import count, one_line, shown_path
from ..bugs import Bug
from ..cards import symptom_of
from ..reasons import reasons, specifications
from .terminal import SEVERITY_STYLES, console, say

_BRIEF = ("Trigger", "Length", "Releases")


def as_data(bug: Bug, folder: Path) -> dict[str, Any]:
    return {
        **{name: getattr(bug, name) for name in ("id", "target", "severity", "site", "status", "ops")},
        "cases": [str(folder / case.path) for case in bug.cases],
        "detail": bug.lead.detail,
        "reason": bug.lead.reason,
        "why": dict(reasons(bug.lead)),
        "specification": [link.address for link in specifications(bug.lead)],
    }


def show(bugs: Sequence[Bug], folder: Path, fixed: int) -> None:
    screen = console()
    for bug in bugs:
        title = f"{bug.id}  {bug.severity:7}  {bug.status:8}  {bug.target}: {symptom_of(bug.lead.verdict, bug.ops)}"
        say(screen, title if title.isprintable() else one_line(title), SEVERITY_STYLES[bug.severity])
        rows = [
            ("Site", bug.site),
            *(row for row in reasons(bug.lead) if row[0] in _BRIEF),
            ("Reason", bug.lead.reason),
        ]
        for label, text in (row for row in rows if row[1]):
            say(screen, f"    {label.lower()}: {one_line(text, 300)}")
        for case in bug.cases:
            say(screen, f"    {one_line(shown_path(folder / case.path))}", "cyan")
    kinds = ", ".join(f"{number} {kind}" for kind, number in Counter(bug.severity for bug in bugs).items())
    total = f"{count(len(bugs), 'bug')} in {count(sum(len(bug.cases) for bug in bugs), 'case')}"
    total = f"\n{total}: {kinds}" if bugs else total
    say(screen, f"{total}; --all adds {fixed:,} fixed" if fixed else total, "bold")
