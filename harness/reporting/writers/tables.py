"""What the writers tabulate from a report: support by operator and dtype, releases side by side, findings over time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ....engine.ir.dtypes import NAMES
from ....engine.ir.graph import bare
from ....oracles.targets import BUILT_IN, product_of
from ...baseline.releases import release_order
from ...judging.verdicts import Verdict
from ..report import Entry, Report
from .cards import Card


def _failures(counts: Mapping[str, int]) -> int:
    return sum(count for verdict, count in counts.items() if Verdict(verdict).is_finding)


@dataclass(frozen=True)
class Cell:
    state: str
    """"new", "known", "partial", "pass", "unsupported" or "inconclusive"."""
    count: int
    """Of the examples that decide the state."""
    summary: str


@dataclass(frozen=True)
class Matrix:
    target: str
    dtypes: list[str]
    rows: dict[str, list[Cell | None]]


def _cell(counts: Mapping[str, int], has_new_finding: bool) -> Cell:
    summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    if failed := _failures(counts):
        return Cell("new" if has_new_finding else "known", failed, summary)
    if Verdict.PASS in counts:
        return Cell("partial" if Verdict.UNSUPPORTED in counts else "pass", counts[Verdict.PASS], summary)
    state = Verdict.INCONCLUSIVE if Verdict.INCONCLUSIVE in counts else Verdict.UNSUPPORTED
    return Cell(state.value, counts[state], summary)


def matrices(report: Report) -> list[Matrix]:
    made = []
    for name, results in report.targets.items():
        seen = {dtype for row in results.support.values() for dtype in row}
        dtypes = [dtype for dtype in NAMES.values() if dtype in seen] + sorted(seen.difference(NAMES.values()))
        accused = {op for entry in report.unexplained if _answers_for(entry, name) for op in entry.ops}
        rows = {
            op: [_cell(row[dtype], bare(op) in accused) if dtype in row else None for dtype in dtypes]
            for op, row in sorted(results.support.items(), key=lambda item: (bare(item[0]), item[0]))
        }
        if rows:
            made.append(Matrix(name, dtypes, rows))
    return made


def _answers_for(entry: Entry, target: str) -> bool:
    """What an optimizer shares with its baseline is reported against the baseline."""
    built_in = BUILT_IN.get(product_of(target))
    return entry.target == target or bool(built_in and built_in.baseline == product_of(entry.target))


@dataclass(frozen=True)
class Change:
    card: Card
    verdicts: list[str]
    """By release; empty where it was not asked."""
    outcome: str


@dataclass(frozen=True)
class Comparison:
    releases: dict[str, str]
    """Each target's version, the oldest first."""
    changes: list[Change]


_OUTCOMES = ("regressed", "fixed", "differs", "still fails", "not compared")


def _verdict(card: Card, entries: list[Entry], target: str, version: str) -> str:
    """What this run saw, or else what the case recorded of that very version."""
    answer = card.case.answers.get(target) if card.case else None
    recorded = answer["verdict"] if answer and answer["version"] == version else ""
    return next((entry.verdict for entry in entries if entry.target == target), recorded)


def _outcome(oldest: str, newest: str, is_ordered: bool) -> str:
    failed = [bool(verdict) and Verdict(verdict).is_finding for verdict in (oldest, newest)]
    if all(failed):
        return "still fails"
    if not any(failed) or Verdict.PASS not in (oldest, newest):
        return "not compared"
    return "differs" if not is_ordered else "fixed" if failed[0] else "regressed"


def comparisons(report: Report) -> list[Comparison]:
    """One for each product of which the run had several releases."""
    products: dict[str, dict[str, str]] = defaultdict(dict)
    for name, results in sorted(report.targets.items(), key=lambda item: release_order(item[1].version)):
        products[product_of(name)][name] = results.version
    made = []
    for releases in (each for each in products.values() if len(each) > 1):
        by_case: dict[str, list[Entry]] = defaultdict(list)
        for entry in report.findings + report.fixed + report.passing:
            if entry.target in releases:
                by_case[entry.case].append(entry)
        versions, changes = [release_order(version) for version in releases.values()], []
        for entries in by_case.values():
            card = Card(entries[0])
            verdicts = [_verdict(card, entries, *release) for release in releases.items()]
            changes.append(Change(card, verdicts, _outcome(verdicts[0], verdicts[-1], versions[0] != versions[-1])))
        made.append(Comparison(releases, sorted(changes, key=lambda change: _OUTCOMES.index(change.outcome))))
    return made


def judged_shares(report: Report) -> list[tuple[str, float]]:
    """Of the operators that were not judged in full, the bluntest first."""
    shares = ((op, judged / total) for op, (judged, total) in report.judged.items() if judged < total)
    return sorted(shares, key=lambda pair: pair[1])


def staircase(entries: list[Entry], seconds: float, most: int, width: int, height: int) -> str:
    """SVG path data: how many of the entries had been met by each moment."""
    moments = sorted(entry.first_seen for entry in entries)
    steps = (
        f"H{width * moment / max(seconds, moment, 1e-3):.1f}V{height * (1 - count / most):.1f}"
        for count, moment in enumerate(moments, 1)
    )
    return f"M0 {height}{''.join(steps)}H{width}"
