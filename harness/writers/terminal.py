"""Live progress, and the closing summary."""

from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..compare import Verdict
from ..events import Event, Failed, Finished, Noted, Progressed, Started
from ..report import Entry, Report
from ..text import one_line, printable, replay_command

_LOG_INTERVAL = 60.0


def console(*, stderr: bool = False) -> Console:
    """Text from models and targets stays text: no markup is read from it."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 120
    return made


def say(screen: Console, text: str = "", style: str | None = None) -> None:
    """Never wrapped, so that commands and paths can be copied."""
    screen.print(printable(text), style=style, soft_wrap=True)


def table(*headers: str, numbers: int | None = None) -> Table:
    """Columns from position `numbers` on are aligned right."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for at, header in enumerate(headers):
        made.add_column(header, justify="right" if numbers is not None and at >= numbers else "left", overflow="fold")
    return made


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(entry: Entry) -> str:
    return one_line(f"{entry.target}: {entry.verdict} in {', '.join(entry.ops)}")


class TerminalWriter:
    def __init__(self, report: Report, out: Path) -> None:
        self._report, self._out = report, out
        self._progress = console(stderr=True)
        self._live = Live(console=self._progress, get_renderable=self._status, transient=True, refresh_per_second=2)
        self._announced: set[tuple[str, str]] = set()
        self._next_log = report.seconds + _LOG_INTERVAL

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
        clock = f"{report.seconds:.0f}" + (f"/{settings['seconds']:.0f}" if settings.get("seconds") else "")
        examples = f"{report.examples:,}" + (f"/{settings['examples']:,}" if settings.get("examples") else "")
        return Text(
            f"{clock} s, {examples} examples, {len(report.ops)} operators, "
            f"{len(report.new)} new, {len(report.known)} known"
        )

    def __call__(self, event: Event) -> None:
        match event:
            case Started(versions, _) if "seed" in self._report.settings:
                say(self._progress, f"seed {self._report.settings['seed']} on {', '.join(versions)}", "dim")
            case Noted(text):
                say(self._progress, one_line(text), "yellow")
            case Failed():
                for entry in self._report.new:
                    if (entry.case, entry.target) not in self._announced:
                        self._announced.add((entry.case, entry.target))
                        say(self._progress, f"found {headline(entry)}", "red")
            case Progressed() if not self._progress.is_terminal and self._report.seconds > self._next_log:
                self._next_log = self._report.seconds + _LOG_INTERVAL
                self._progress.print(self._status())
            case Finished():
                self._live.stop()
                summarize(self._report, self._out)


def summarize(report: Report, out: Path) -> None:
    screen = console()
    verdicts = table("target", "version", "pass", "unsupported", "inconclusive", "failed", numbers=2)
    for name, results in report.targets.items():
        counts = [results.verdicts[each] for each in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE)]
        counts.append(sum(results.verdicts.values()) - sum(counts))
        verdicts.add_row(one_line(name), one_line(results.version, 40), *(f"{number:,}" for number in counts))
    screen.print()
    screen.print(verdicts)
    for title, entries, style in (
        ("Saved cases that no longer fail", report.fixed, "green"),
        ("Failures that did not recur", report.flaky, "yellow"),
        ("New findings", report.new, "red"),
    ):
        if entries:
            say(screen, f"\n{title}", "bold")
        for entry in entries:
            say(screen, headline(entry) + (" (flaky)" if entry.flaky and entry.status == "new" else ""), style)
            if entry.status != "fixed":
                say(screen, f"  {one_line(entry.detail, 240)}")
            say(screen, f"  {replay_command(Path(entry.case), entry.target)}", "cyan")
    for fault in report.faults:
        say(screen, f"\nopdiff itself failed on {fault}", "red")
    ending = "Interrupted after " if report.state == "interrupted" else ""
    say(
        screen,
        f"\n{ending}{count(report.examples, 'example')} of {count(len(report.ops), 'operator')} "
        f"in {report.seconds:.0f} s: {count(len(report.new), 'new finding')}, {len(report.known)} known. Report: {out}",
        "bold",
    )
