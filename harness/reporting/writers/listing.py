"""The bugs of a folder of cases, for `opdiff list`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...text import count, one_line, shown_path
from ..bugs import Bug
from ..cards import symptom_of
from ..reasons import BRIEF, reasons, some, specifications
from .terminal import SEVERITY_STYLES, console, say


def _folders(bug: Bug, folder: Path) -> list[Path]:
    """Returns the folders of a bug's cases. One that comes with opdiff has none, and goes by its name."""
    return [folder / case.path if (folder / case.path).is_dir() else case.path for case in bug.cases]


def as_data(bug: Bug, folder: Path, nodes: list[str]) -> dict[str, Any]:
    return {
        **bug.to_json(),
        "status": bug.status,
        "cases": list(map(str, _folders(bug, folder))),
        "detail": bug.lead.detail,
        "reason": bug.lead.reason,
        "why": reasons(bug.lead),
        "specification": [link.address for link in specifications(bug.lead)],
    } | ({"nodes": nodes} if nodes else {})


def show(listed: Sequence[tuple[Bug, list[str]]], folder: Path, fixed: int) -> None:
    """Prints the bugs, each with the nodes of a user's model that can meet it."""
    screen, bugs = console(), [bug for bug, _ in listed]
    for bug, nodes in listed:
        labels = f"{bug.id}  {bug.class_:9}  {bug.severity:7}  {bug.status:8}"
        title = f"{labels}  {bug.heading}: {symptom_of(bug.lead.verdict, bug.ops)}"
        say(screen, title if title.isprintable() else one_line(title), SEVERITY_STYLES[bug.severity])
        rows = reasons(bug.lead) | {"Site": bug.site, "Reason": bug.lead.reason}
        rows["Nodes"] = some(nodes) if nodes else ""
        for label in filter(rows.get, (*BRIEF, "Real models", "Reason", "Nodes")):
            say(screen, f"    {label.lower()}: {one_line(rows[label], 300)}")
        for each in _folders(bug, folder):
            say(screen, f"    {one_line(shown_path(each))}", "cyan")
    kinds = ", ".join(f"{number} {kind}" for kind, number in Counter(bug.class_ for bug in bugs).items())
    total = f"{count(sum(bug.is_bug for bug in bugs), 'bug')} in {count(sum(len(bug.cases) for bug in bugs), 'case')}"
    total = f"\n{total}: {kinds}" if bugs else total
    say(screen, f"{total}; --all adds {fixed:,} fixed" if fixed else total, "bold")
