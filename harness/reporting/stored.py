"""Reads a stored report, of this release or an earlier one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from ...oracles.targets import BUILT_IN, product_of
from ..files import read_versioned, validated
from .report import FORMAT, REPORT_FILE, Entry, Report

_REPORT, _ENTRIES = TypeAdapter(Report), TypeAdapter(list[Entry])


def read_report(folder: Path) -> Report:
    path = folder / REPORT_FILE
    data = read_versioned(path, "a report", FORMAT)
    with suppress(KeyError, TypeError):
        # A recipe once had a fifth field, for a further set of inputs.
        data["resume"]["pending"] = list(dict.fromkeys(tuple(each[:4]) for each in data["resume"]["pending"]))
    report = validated(_REPORT, data, path)
    if repeats := data.get("encores"):
        report.notes.append(f"{repeats} of the first {report.examples} examples were further inputs for one model")
    if "ledger" not in report.resume:
        report.findings += [replace(each, status="new") for each in validated(_ENTRIES, data.get("flaky", []), path)]
        _account_by_hits(report)
    return report


def _account_by_hits(report: Report) -> None:
    """Builds the ledger of a report that has only each case's hits. Failures beyond those stay pending."""
    for name, results in report.targets.items():
        built_in = BUILT_IN.get(product_of(name))
        # What an optimizer inherited was listed only for the runtime below it.
        below = [entry for entry in report.findings if built_in and product_of(entry.target) == built_in.baseline]
        hits = {entry.case: entry.hits for entry in below}
        for entry in (each for each in report.findings if each.target == name):
            hits[entry.case] = hits.get(entry.case, 0) + entry.hits
        for verdict, count in results.verdicts.items():
            fitting = {entry.case for entry in report.findings if entry.verdict == verdict}
            for case in sorted(hits, key=lambda case: case not in fitting) if verdict.is_finding else ():
                if taken := min(count, hits[case]):
                    report.ledger.add(name, verdict, [case], taken)
                    count, hits[case] = count - taken, hits[case] - taken
            if count and verdict.is_finding:
                report.ledger.add(name, verdict, [], count)
