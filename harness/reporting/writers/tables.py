"""What the writers tabulate from a report: support by operator and dtype, releases side by side, findings over time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ....engine.ir.dtypes import NAMES
from ....engine.ir.graph import bare, domain_of
from ....generators.nodes import GENERATORS
from ....oracles.targets import BUILT_IN, product_of
from ...baseline.releases import release_order
from ...judging.verdicts import Verdict
from ..report import Entry, Report
from ..worklist import Item, Worklist


def _failures(counts: Mapping[str, int]) -> int:
    return sum(count for verdict, count in counts.items() if Verdict(verdict).is_finding)


@dataclass(frozen=True)
class Cell:
    state: str
    """"new", "pending", "known", "partial", "pass", "unsupported" or "inconclusive"."""
    count: int
    """Of the examples that decide the state."""
    summary: str


@dataclass(frozen=True)
class Matrix:
    target: str
    dtypes: list[str]
    rows: dict[str, list[Cell | None]]


def _cell(counts: Mapping[str, int], failure_state: str) -> Cell:
    summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    if failed := _failures(counts):
        return Cell(failure_state, failed, summary)
    if Verdict.PASS in counts:
        return Cell("partial" if Verdict.UNSUPPORTED in counts else "pass", counts[Verdict.PASS], summary)
    state = Verdict.INCONCLUSIVE if Verdict.INCONCLUSIVE in counts else Verdict.UNSUPPORTED
    return Cell(state.value, counts[state], summary)


def _shown(op: str) -> str:
    return f"{bare(op)} ({domain_of(op)})" if domain_of(op) else op


def operators() -> list[str]:
    """All that a matrix could hold."""
    return sorted(map(_shown, GENERATORS.ops()))


def _failure_states(worklist: Worklist, target: str) -> dict[str, str]:
    """By operator, where its failures are not all known."""
    states: dict[str, str] = {}
    for state, cards in (("pending", worklist.pending), ("new", [c for item in worklist.new for c in item.cards])):
        for card in (each for each in cards if _answers_for(each.entry, target) and each.entry.status == "new"):
            ops = [op for form in card.case.signature.forms for op in form.ops] if card.case else []
            states |= dict.fromkeys(ops or card.entry.ops, state)
    return states


def matrices(worklist: Worklist) -> list[Matrix]:
    """First that of the worst bug's product, and of each product the newest release."""
    report, made = worklist.report, []
    products = [*(item.bug.target for item in worklist.new), *map(product_of, report.targets)]
    newest = sorted(report.targets, key=lambda name: release_order(report.targets[name].version), reverse=True)
    for name in sorted(newest, key=lambda name: products.index(product_of(name))):
        support, states = report.targets[name].support, _failure_states(worklist, name)
        seen = {dtype for row in support.values() for dtype in row}
        dtypes = [dtype for dtype in NAMES.values() if dtype in seen] + sorted(seen.difference(NAMES.values()))
        rows = {
            _shown(op): [_cell(row[dtype], states.get(op, "known")) if dtype in row else None for dtype in dtypes]
            for op, row in sorted(support.items(), key=lambda item: _shown(item[0]))
        }
        if rows:
            made.append(Matrix(name, dtypes, rows))
    return made


def _answers_for(entry: Entry, target: str) -> bool:
    """What an optimizer shares with its baseline is reported against the baseline."""
    built_in = BUILT_IN.get(product_of(target))
    return entry.target == target or bool(built_in and built_in.baseline == product_of(entry.target))


@dataclass(frozen=True)
class Comparison:
    releases: dict[str, str]
    """Each target's version, the oldest first."""
    items: list[Item]


def comparisons(worklist: Worklist) -> list[Comparison]:
    """One for each product of which the run had several releases."""
    products: dict[str, dict[str, str]] = defaultdict(dict)
    for name, results in sorted(worklist.report.targets.items(), key=lambda item: release_order(item[1].version)):
        products[product_of(name)][name] = results.version
    items = worklist.new + worklist.known
    return [
        Comparison(releases, [item for item in items if item.card.entry.target in releases])
        for releases in products.values()
        if len(releases) > 1
    ]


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
