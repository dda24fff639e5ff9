"""Writes the pages that follow from the code and from cases/: `make docs`."""

import gzip
import json
import re
from collections import defaultdict
from pathlib import Path

from opdiff.harness.baseline.case import Case, Class, Status
from opdiff.harness.baseline.shipped import INDEX_FILE
from opdiff.harness.baseline.store import Store
from opdiff.harness.cli.catalog import COLUMNS, catalog
from opdiff.harness.reporting.bugs import Bug, group

DOCS = Path(__file__).resolve().parent


def table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.split()))


def operators() -> str:
    rows = catalog()
    standard = sum(row[1].startswith("ai.onnx") for row in rows)
    return (
        "# Operators\n\n"
        "`make docs` writes this page from the registry; `opdiff ops` prints the same table.\n\n"
        f"All {standard} operators of the default and `ai.onnx.ml` domains have a shape rule, a kernel with radii and "
        f"a generator. So do {len(rows) - standard} of other domains. "
        "Versions are those in force from opset 7 on.\n\n" + table(COLUMNS, rows)
    )


def accepted() -> list[Case]:
    return [case for case in Store(DOCS.parent / "cases").cases() if case.status == Status.ACCEPTED]


def rows_of(bugs: list[Bug]) -> str:
    rows = [
        (
            bug.severity,
            ", ".join(bug.ops),
            escaped(bug.lead.reason),
            " ".join(f"[{case.verdict}](../cases/{case.path})" for case in bug.cases),
        )
        for bug in bugs
    ]
    return table(("severity", "operators", "reason", "cases"), rows)


HEADINGS = {
    Class.EVERYDAY: "Everyday bugs",
    Class.UNUSUAL: "Unusual bugs",
    Class.UNCLEAR: "Unclear in the specification",
    Class.BY_DESIGN: "By design",
}


def bugs() -> str:
    cases, found = accepted(), defaultdict(list)
    for bug in group(cases):
        found[bug.owner, bug.class_].append(bug)
    owners = sorted({owner for owner, _ in found})
    counts = [(owner, *(str(len(found[owner, each])) for each in Class)) for owner in owners]
    counts.append(("all", *(str(sum(len(found[owner, each]) for owner in owners)) for each in Class)))
    releases = ", ".join(sorted({f"{case.target} {case.version}" for case in cases}))
    text = (
        "# Upstream bugs\n\n"
        f"`make docs` writes this page from the {len(cases)} accepted cases in `cases/`. Each bug stands under the "
        "product whose code is at fault, in the order of `opdiff list`. Only the first two "
        "[classes](worklist.md#classes) count as bugs. The reasons, and the classes that no rule gives, are "
        "model-labelled, and no maintainer has confirmed them.\n\n"
        + table(("product", *Class), counts)
        + f"\nThe cases failed on {releases}.\n"
    )
    for class_, heading in HEADINGS.items():
        text += f"\n## {heading}\n"
        text += "".join(f"\n### {each}\n\n{rows_of(found[each, class_])}" for each in owners if found[each, class_])
    return text


def index() -> bytes:
    """Returns the accepted cases as one list, which `opdiff list --like` reads where there is no checkout."""
    rows = [
        json.loads(case.to_json()) | {"name": case.name, "entry": case.entry, "reason": case.reason}
        for case in accepted()
    ]
    return json.dumps(rows, separators=(",", ":")).encode()


PAGES = {"operators.md": operators, "bugs.md": bugs}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
    (DOCS.parent / "harness/baseline" / INDEX_FILE).write_bytes(gzip.compress(index(), mtime=0))
