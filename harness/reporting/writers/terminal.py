"""Live progress, and the closing summary."""

from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ...baseline.case import Outcome
from ...judging.verdicts import Verdict
from ...text import count, one_line, printable
from .. import outputs
from ..bugs import Severity
from ..cards import Card, symptom_of
from ..events import Counted, Event, Finished, Noted, Replaced, Sighted, Started
from ..reasons import BRIEF
from ..report import Report
from ..status import BAD_INPUT, exit_status, shortfall
from ..worklist import Item, Worklist

_LOG_INTERVAL = 60.0
_PENDING_LISTED, _OUTPUTS_LISTED = 10, 12
SEVERITY_STYLES = dict(zip(Severity, ("bold red", "red", "magenta", "yellow")))


def console(*, stderr: bool = False) -> Console:
    """Returns a console that reads no markup, so that text from models and targets stays text."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 120
    return made


def say(screen: Console, text: str = "", style: str | None = None) -> None:
    """Prints a line without wrapping it, so that commands and paths can be copied."""
    screen.print(printable(text), style=style, soft_wrap=True)


def table(*headers: str, numbers: int | None = None) -> Table:
    """Columns from position `numbers` on are aligned right."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for at, header in enumerate(headers):
        made.add_column(header, justify="right" if numbers is not None and at >= numbers else "left", overflow="fold")
    return made


class TerminalWriter:
    def __init__(self, report: Report, out: Path) -> None:
        self._report, self._out = report, out
        self._progress = console(stderr=True)
        self._live = Live(console=self._progress, get_renderable=self._status, transient=True, refresh_per_second=2)
        self._announced: set[tuple[str, str]] = set()
        self._interval = _LOG_INTERVAL if "seed" in report.settings else _LOG_INTERVAL / 12
        self._next_log = report.seconds + self._interval

    def __enter__(self) -> "TerminalWriter":
        if self._progress.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def _status(self) -> Text:
        report, settings = self._report, self._report.settings
        if not report.targets:
            return Text("starting the targets…")
        if report.nodes[1]:
            return Text("{:.0f} s, {:,} of {:,} nodes, {}".format(report.seconds, *report.nodes, _counts(report)))
        clock = f"{report.seconds:.0f}" + (f"/{settings['seconds']:.0f}" if settings.get("seconds") else "")
        examples = f"{report.examples:,}" + (f"/{settings['examples']:,}" if settings.get("examples") else "")
        return Text(f"{clock} s, {examples} examples, {len(report.ops)} operators, {_counts(report)}")

    def __call__(self, event: Event) -> None:
        match event:
            case Started(versions, _) if "seed" in self._report.settings:
                say(self._progress, f"seed {self._report.settings['seed']} on {', '.join(versions)}", "dim")
                for name, location in self._report.locations.items():
                    say(self._progress, one_line(f"imported {name} from {location}"), "dim")
            case Noted(text):
                say(self._progress, one_line(text), "yellow")
            case Sighted() | Replaced():
                for entry in self._report.entries(Outcome.NEW, Outcome.FLAKY):
                    if (entry.case, entry.target) not in self._announced:
                        self._announced.add((entry.case, entry.target))
                        found = f"found {entry.target}: {symptom_of(entry.verdict, entry.ops)}"
                        say(self._progress, one_line(found), "red")
            case Counted() if not self._progress.is_terminal and self._report.seconds > self._next_log:
                self._next_log = self._report.seconds + self._interval
                self._progress.print(self._status())
            case Finished():
                self._live.stop()
                summarize(self._report, self._out)


def _counts(report: Report) -> str:
    """Counts cases, since they are grouped into bugs only when the run ends."""
    new = {entry.case for entry in report.entries(Outcome.NEW, Outcome.FLAKY)}
    return f"{count(len(new), 'new case')}, {len(report.entries(Outcome.PENDING))} pending"


def _list_bugs(screen: Console, title: str, items: list[Item], most: int | None = None) -> None:
    if items:
        say(screen, f"\n{title}", "bold")
    for number, item in enumerate(items[:most], 1):
        labels = [item.bug.class_, item.bug.severity, *item.tags, "pending" if item.card.entry.pending else item.id]
        say(screen, f"{number}. {item.title} ({', '.join(labels)})", SEVERITY_STYLES[item.bug.severity])
        say(screen, f"  {one_line(item.card.detail, 240)}")
        for label in filter(item.reasons.get, BRIEF):
            say(screen, f"  {label.lower()}: {one_line(item.reasons[label], 240)}")
        for card in (item.card, *item.others[:most]):
            say(screen, f"  {card.command}", "cyan")
    if most and items[most:]:
        say(screen, f"… and {len(items) - most} more in the report")


def _list_outputs(screen: Console, rows: list[outputs.Row]) -> None:
    listing = table("target", "output", "result", "off by", "bound", numbers=3)
    for row in rows[:_OUTPUTS_LISTED]:
        listing.add_row(*row[:5], style={"good": "green", "bad": "red", "warn": "yellow"}[row.tone])
    if rows:
        screen.print()
        screen.print(listing)
    if rest := Counter(row.result for row in rows[_OUTPUTS_LISTED:]):
        say(screen, "… and " + ", ".join(f"{number} more {result}" for result, number in rest.items()))
    for detail, row in list({row.detail: row for row in reversed(rows) if row.detail}.items())[::-1][:_PENDING_LISTED]:
        say(screen, f"{row.output} on {row.target}: {detail}")


def summarize(report: Report, out: Path) -> None:
    screen, harmless = console(), (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE)
    outcomes = (Outcome.KNOWN, Outcome.NEW, Outcome.FLAKY, Outcome.PENDING)
    since = report.settings.get("since")
    verdicts = table("target", "version", *harmless, "failed", *outcomes, *(["shared"] if since else []), numbers=2)
    for name, results in report.targets.items():
        (accepted, *others), shared = map(report.outcomes(name).__getitem__, outcomes), report.ledger.shared(name)
        counts = [*map(results.verdicts.get, harmless), results.failed, accepted - shared, *others]
        counts += [shared] if since else []
        verdicts.add_row(one_line(name), one_line(results.version, 40), *(f"{number:,}" for number in counts))
    _list_outputs(screen, outputs.rows(report))
    screen.print()
    screen.print(verdicts)
    for name, passes in ((name, each.passes) for name, each in report.targets.items() if each.passes):
        idle = sorted(each for each, number in passes.items() if not number)
        fired = f"{name}: {len(passes) - len(idle)} of {len(passes)} passes fired"
        say(screen, one_line(f"{fired}; never fired: {', '.join(idle) or 'none'}", 4000), "dim")
    for why, number in Counter(entry.detail for entry in report.passing).items():
        say(screen, one_line(f"{count(number, 'saved case')} did not fail here. Not counted as fixed: {why}"), "dim")
    if report.fixed:
        say(screen, "\nFixed cases", "bold")
    for card in map(Card, report.fixed):
        say(screen, card.title, "green")
        say(screen, f"  {card.command}", "cyan")
    worklist = Worklist(report)
    _list_bugs(screen, "Pending failures: --resume, or the next run, reduces them", worklist.pending, _PENDING_LISTED)
    _list_bugs(screen, "New bugs, worst first", worklist.new)
    for each in report.workarounds:
        say(screen, "\n" + one_line(f"Workaround: {each.target} gets the whole model right {each.summary}"), "bold")
        say(screen, each.code, "cyan")
    known = count(sum(item.bug.is_bug for item in worklist.known), "known bug")
    excused = f", {count(sum(map(report.ledger.shared, report.targets)), 'shared failure')}" if since else ""
    for fault in report.faults:
        say(screen, f"\nopdiff itself failed on {fault}", "red")
    amount = f"{count(report.examples, 'example')} of {count(len(report.ops), 'operator')}"
    ending = {"interrupted": "Interrupted after ", "failed": "Stopped after "}.get(report.state, "")
    extent = f"{ending}{outputs.coverage(report) or amount} in {report.seconds:.0f} s"
    say(screen, f"\n{extent}: {worklist.counts}, {known}{excused}. Report: {out}", "bold")
    if exit_status(report) == BAD_INPUT:
        say(console(stderr=True), one_line(f"opdiff: {report.error or shortfall(report)}"))
