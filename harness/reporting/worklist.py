"""A run's findings as bugs, in the order in which every writer shows them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...oracles.targets import product_of
from ..baseline.case import Outcome, TargetResult
from ..baseline.releases import release_order
from ..judging.verdicts import Verdict
from ..text import one_line
from .bugs import Bug, Severity, group
from .cards import Card
from .outputs import coverage, is_partial
from .reasons import history, reasons, some
from .report import Report
from .status import trouble, unexplained_failures
from .templating import TEMPLATES

_TAGS = {"regressed": ["regression"], "fixed": ["fixed in the newest release"], "": []}


@dataclass
class Item:
    """A bug, or a pending failure, as one run saw it."""

    bug: Bug
    cards: list[Card]
    """One for each case and release. The first stands for the bug."""
    releases: dict[str, TargetResult]
    """What each release of the run said to that first case, the oldest first."""
    since: str
    distinction: str = ""
    """What tells it from the others with its title."""

    @property
    def id(self) -> str:
        return self.bug.id

    @property
    def card(self) -> Card:
        return self.cards[0]

    @property
    def is_known(self) -> bool:
        return all(card.entry.status == "known" for card in self.cards)

    @property
    def others(self) -> list[Card]:
        """One card for each further case."""
        firsts: dict[str, Card] = {}
        return [card for card in self.cards if firsts.setdefault(card.entry.case, card) is card][1:]

    @cached_property
    def change(self) -> str:
        """Either "regressed", or "fixed" if only older releases have it, or nothing."""
        if any(card.entry.regressed for card in self.cards):
            return "regressed"
        said = list(self.releases.values())
        is_ordered = len({tuple(release_order(each["version"])) for each in said}) > 1 or self.since in self.releases
        if is_ordered and said[-1]["verdict"] == Verdict.PASS:
            return "fixed"
        return "regressed" if is_ordered and any(each["verdict"] == Verdict.PASS for each in said) else ""

    @property
    def tags(self) -> list[str]:
        return _TAGS[self.change] + (["flaky"] if self.card.entry.flaky else [])

    @property
    def title(self) -> str:
        more = set(self.bug.ops) - set(self.card.entry.ops)
        parts = (f"{self.bug.heading}: {self.card.symptom}", more and f"; also in {some(more)}", self.distinction)
        return one_line("".join(part for part in parts if part))

    @cached_property
    def reasons(self) -> dict[str, str]:
        rows = {"Site": ""} | (reasons(self.card.case) if self.card.case else {})
        rows |= {"Site": one_line(self.bug.site), "Releases": one_line(history(self.releases))}
        return {label: text for label, text in rows.items() if text}

    def to_json(self) -> dict[str, Any]:
        failing = (said["version"] for said in self.releases.values() if said["verdict"].is_finding)
        return {
            **self.bug.to_json(),
            "cases": [str(card.folder) for card in (self.card, *self.others)],
            "status": "known" if self.is_known else "new",
            "change": self.change,
            "first_failing": next(failing, ""),
        }


def _tell_apart(items: list[Item]) -> None:
    """Adds to equal titles the first thing in which their bugs all differ."""
    titled = defaultdict(list)
    for item in items:
        titled[item.title].append(item)
    for same in (each for each in titled.values() if len(each) > 1):
        labels = ("Trigger", "Site", "Dtypes", "Opsets")
        ways = [[one_line(item.reasons.get(label, ""), 70) for item in same] for label in labels]
        ways += [[one_line(item.card.detail, 70) for item in same], [item.id for item in same]]
        for item, words in zip(same, next((each for each in ways if len(set(each)) == len(same)), ())):
            item.distinction = words and f" ({words})"


class Worklist:
    def __init__(self, report: Report) -> None:
        self.report, self._since = report, report.settings.get("since", "")
        cards, pending = defaultdict(list), defaultdict(list)
        for card in map(Card, report.entries(Outcome.NEW, Outcome.FLAKY, Outcome.KNOWN)):
            cards[card.folder.name].append(card)
        for entry in report.entries(Outcome.PENDING):
            pending[product_of(entry.target), entry.verdict, *entry.ops].append(Card(entry))
        items = [
            self._item(bug, [card for case in bug.cases for card in cards[case.name]])
            for bug in group(same[0].as_seen for same in cards.values())
        ]
        items.sort(key=lambda item: ("regressed", "", "fixed").index(item.change))
        stopping = {each.case for each in report.outputs}
        items.sort(key=lambda item: stopping.isdisjoint(card.folder.name for card in item.cards))
        _tell_apart(items)
        self.new = [item for item in items if not item.is_known]
        self.known = [item for item in items if item.is_known]
        self.pending = [self._item(group([same[0].as_seen])[0], same) for same in pending.values()]
        self.pending.sort(key=lambda item: self.release(item.card.entry.target), reverse=True)
        self.pending.sort(key=lambda item: list(Severity).index(item.bug.severity))

    def version(self, name: str) -> str:
        return self.report.targets[name].version if name in self.report.targets else ""

    def release(self, name: str) -> list[int]:
        return release_order(self.version(name))

    def _item(self, bug: Bug, cards: list[Card]) -> Item:
        """Returns a bug's item. Its leading card fails the run, and is of the newest release that fails."""
        cards = [*cards, *(other for card in cards for other in self._in_other_releases(card, cards))]
        cards.sort(key=lambda card: self.release(card.entry.target), reverse=True)
        cards.sort(key=lambda card: card.entry.status == "known")
        return Item(bug, cards, self._releases(cards[0]), self._since)

    def _in_other_releases(self, card: Card, cards: list[Card]) -> list[Card]:
        """Returns cards for the releases that failed a case only as its witnesses."""
        listed = {self._since, *(each.entry.target for each in cards if each.folder == card.folder)}
        return [
            Card(replace(card.entry, target=name, detail=said["detail"] or card.entry.detail, hits=0))
            for name, said in self._releases(card).items()
            if name not in listed and said["verdict"] == card.entry.verdict
        ]

    def _releases(self, card: Card) -> dict[str, TargetResult]:
        """Returns what this run saw of each release, or else what the case recorded of that very version."""
        report, recorded = self.report, card.as_seen.answers
        names = [name for name in report.targets if product_of(name) == product_of(card.entry.target)]
        entries = report.passing + report.fixed + report.findings
        seen = {each.target: each for each in entries if each.case == card.entry.case}
        said = {self._since: recorded[self._since]} if self._since in recorded else {}
        for name in sorted(names, key=self.release):
            if name in seen:
                said[name] = TargetResult(version=self.version(name), verdict=Verdict(seen[name].verdict), detail="")
            elif name in recorded and recorded[name]["version"] == self.version(name):
                said[name] = recorded[name]
        return said

    @property
    def products(self) -> dict[str, list[str]]:
        """Each product's targets, the oldest release first. The product with the worst bug comes first."""
        names = sorted(self.report.targets, key=self.release)
        products = dict.fromkeys([*(item.bug.target for item in self.new), *map(product_of, self.report.targets)])
        return {product: [name for name in names if product_of(name) == product] for product in products}

    @property
    def compares_releases(self) -> bool:
        return bool(self._since) or any(len(names) > 1 for names in self.products.values())

    @property
    def counts(self) -> str:
        return TEMPLATES.get_template("counts.txt.jinja").render(worklist=self).strip()

    @property
    def headline(self) -> str:
        report, template = self.report, TEMPLATES.get_template("headline.txt.jinja")
        facts = {"partial": is_partial(report) and coverage(report), "failures": unexplained_failures(report)}
        return template.render(facts, worklist=self, trouble=trouble(report)).strip()
