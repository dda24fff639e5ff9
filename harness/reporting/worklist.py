"""A run's findings as bugs, in the order in which every writer shows them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...oracles.targets import product_of
from ..baseline.case import Case, Outcome, Status, TargetResult
from ..baseline.releases import release_order
from ..baseline.signature import Signature
from ..judging.verdicts import Verdict
from ..text import count, one_line
from .bugs import Bug, group
from .cards import Card
from .outputs import coverage, is_partial
from .reasons import history, reasons
from .report import Report
from .status import FAILURES, OK, exit_status, trouble, unexplained_failures


@dataclass(frozen=True)
class Item:
    """A bug as one run saw it."""

    bug: Bug
    cards: list[Card]
    """One for each case and release. The first stands for the bug."""
    releases: dict[str, TargetResult]
    """What each release of the run said to that first case, the oldest first."""
    since: str

    @property
    def card(self) -> Card:
        return self.cards[0]

    @property
    def is_known(self) -> bool:
        return all(card.entry.status == "known" for card in self.cards)

    @property
    def hits(self) -> int:
        return sum(card.entry.hits for card in self.cards)

    @property
    def others(self) -> list[Card]:
        """One for each further case."""
        return list({card.folder: card for card in reversed(self.cards) if card.folder != self.card.folder}.values())[
            ::-1
        ]

    @cached_property
    def change(self) -> str:
        """ "regressed", "fixed" if only older releases have it, or nothing."""
        if any(card.entry.regressed for card in self.cards):
            return "regressed"
        said = list(self.releases.values())
        is_ordered = len({tuple(release_order(each["version"])) for each in said}) > 1 or self.since in self.releases
        if is_ordered and said[-1]["verdict"] == Verdict.PASS:
            return "fixed"
        return "regressed" if is_ordered and any(each["verdict"] == Verdict.PASS for each in said) else ""

    @property
    def tags(self) -> list[str]:
        changes = {"regressed": ["regression"], "fixed": ["fixed in the newest release"], "": []}
        return changes[self.change] + (["flaky"] if self.card.entry.flaky else [])

    @property
    def title(self) -> str:
        more = len(set(self.bug.ops) - set(self.card.entry.ops))
        return one_line(
            f"{self.bug.target}: {self.card.symptom}" + (f" and {count(more, 'more operator')}" if more else "")
        )

    @property
    def reasons(self) -> list[tuple[str, str]]:
        rows = dict(reasons(self.card.case)) if self.card.case else {}
        rows |= {"Site": one_line(self.bug.site), "Releases": one_line(history(self.releases))}
        return [(label, text) for label, text in ({"Site": ""} | rows).items() if text]

    def to_json(self) -> dict[str, Any]:
        failing = (said["version"] for said in self.releases.values() if said["verdict"].is_finding)
        return {
            **{name: getattr(self.bug, name) for name in ("id", "target", "severity", "site", "ops")},
            "cases": [str(card.folder) for card in (self.card, *self.others)],
            "status": "known" if self.is_known else "new",
            "change": self.change,
            "first_failing": next(failing, ""),
        }


def _case_of(card: Card) -> Case:
    """As the run saw it. Where its folder is gone, the entry alone speaks."""
    entry = card.entry
    signature = Signature(verdict=Verdict(entry.verdict), ops=frozenset(entry.ops))
    case = card.case or Case(card.folder.name, entry.target, "", signature, entry.ops)
    return replace(case, status=Status.ACCEPTED if entry.status == "known" else Status.NEW)


class Worklist:
    def __init__(self, report: Report) -> None:
        self.report, self._since = report, report.settings.get("since", "")
        self.pending = list(map(Card, report.entries(Outcome.PENDING)))
        cards = defaultdict(list)
        for card in map(Card, report.entries(Outcome.NEW, Outcome.FLAKY, Outcome.KNOWN)):
            cards[card.folder.name].append(card)
        items = [
            self._item(bug, [card for case in bug.cases for card in cards[case.name]])
            for bug in group(_case_of(same[0]) for same in cards.values())
        ]
        items.sort(key=lambda item: ("regressed", "", "fixed").index(item.change))
        stopping = {each.case for each in report.outputs}
        items.sort(key=lambda item: stopping.isdisjoint(card.folder.name for card in item.cards))
        self.new = [item for item in items if not item.is_known]
        self.known = [item for item in items if item.is_known]

    def _version(self, name: str) -> str:
        return self.report.targets[name].version if name in self.report.targets else ""

    def _item(self, bug: Bug, cards: list[Card]) -> Item:
        # Of the cases that fail the run, one that still fails in the newest release.
        newest = sorted(cards, key=lambda card: release_order(self._version(card.entry.target)), reverse=True)
        cards = sorted(newest, key=lambda card: card.entry.status == "known")
        return Item(bug, cards, self._releases(cards[0]), self._since)

    def _releases(self, card: Card) -> dict[str, TargetResult]:
        """What this run saw, or else what the case recorded of that very version."""
        report, recorded = self.report, card.case.answers if card.case else {}
        names = [name for name in report.targets if product_of(name) == product_of(card.entry.target)]
        seen = {
            each.target: each
            for each in report.passing + report.fixed + report.findings
            if each.case == card.entry.case
        }
        said = {self._since: recorded[self._since]} if self._since in recorded else {}
        for name in sorted(names, key=lambda name: release_order(self._version(name))):
            if name in seen:
                said[name] = TargetResult(version=self._version(name), verdict=Verdict(seen[name].verdict), detail="")
            elif name in recorded and recorded[name]["version"] == self._version(name):
                said[name] = recorded[name]
        return said

    @property
    def compares_releases(self) -> bool:
        return bool(self._since) or len(set(map(product_of, self.report.targets))) < len(self.report.targets)

    @property
    def counts(self) -> str:
        old, regressions = (sum(item.change == change for item in self.new) for change in ("fixed", "regressed"))
        parts = {
            count(len(self.new) - old, "new bug"): True,
            count(regressions, "regression"): regressions or self.compares_releases,
            f"{count(len(self.report.unexpected), 'output')} not as you expect": self.report.unexpected,
            f"{old:,} only in older releases": old,
            count(len(self.pending), "pending failure"): self.pending,
        }
        return ", ".join(text for text, applies in parts.items() if applies)

    @property
    def headline(self) -> str:
        if exit_status(self.report) == OK and is_partial(self.report):
            return f"Nothing new, but only {coverage(self.report)}"
        if exit_status(self.report) != FAILURES:
            return trouble(self.report).partition(":")[0] or (
                "Nothing new, 0 regressions" if self.compares_releases else "Nothing new"
            )
        return (
            self.counts
            if self.new or self.pending or self.report.unexpected
            else count(unexplained_failures(self.report), "unexplained failure")
        )
