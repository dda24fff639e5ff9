"""Writes the pages that follow from the code and from cases/: `make docs`."""

import gzip
import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from opdiff.harness.baseline import layout
from opdiff.harness.baseline.case import Case, Status
from opdiff.harness.baseline.features import features_of
from opdiff.harness.baseline.shipped import INDEX_FILE
from opdiff.harness.baseline.store import Store
from opdiff.harness.cli.catalog import COLUMNS, catalog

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


def bugs() -> str:
    causes = defaultdict(lambda: defaultdict(list))
    for case in Store(DOCS.parent / "cases").cases():
        if case.status == Status.ACCEPTED:
            causes[f"{case.target} {case.version}"][case.reason].append(case)
    cases = sum(len(each) for reasons in causes.values() for each in reasons.values())
    text = (
        "# Upstream bugs\n\n"
        "`make docs` writes this page from the accepted cases in `cases/`. The reasons are model-labelled: each was "
        "settled against the specification, and none has been confirmed by the runtime's maintainers.\n\n"
        f"There are {cases} cases, with {len(set().union(*causes.values()))} distinct reasons.\n"
    )
    for target, reasons in sorted(causes.items()):
        rows = [
            (
                ", ".join(sorted({ops for case in same for ops in (" → ".join(case.ops), *case.signature.other_ops)})),
                escaped(reason),
                " ".join(f"[{case.verdict}](../cases/{case.name})" for case in same),
            )
            for reason, same in reasons.items()
        ]
        text += f"\n## {target}\n\n" + table(("operators", "reason", "cases"), sorted(rows))
    return text


def index() -> bytes:
    """Returns the accepted cases as one list, which `opdiff list --like` reads where there is no checkout."""
    rows = []
    for case in Store(DOCS.parent / "cases").cases():
        if case.status == Status.ACCEPTED:
            rows.append(
                json.loads(with_trigger(case).to_json())
                | {"name": case.name, "entry": case.entry, "reason": case.reason}
            )
    return json.dumps(rows, separators=(",", ":")).encode()


def with_trigger(case: Case) -> Case:
    """Early cases that go by their site recorded no trigger. The features of their minimal model stand in for it."""
    if case.signature.triggers != (frozenset(),):
        return case
    example = layout.load(DOCS.parent / "cases" / case.path, undefined=case.undefined, as_stored=case.measured)
    return replace(case, signature=replace(case.signature, triggers=(features_of(example).trigger,)))


PAGES = {"operators.md": operators, "bugs.md": bugs}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
    (DOCS.parent / "harness/baseline" / INDEX_FILE).write_bytes(gzip.compress(index(), mtime=0))
