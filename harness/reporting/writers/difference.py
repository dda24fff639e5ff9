"""Writes the result of `opdiff diff`: to the terminal, as a page with a plot, and as JSON."""

import math
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count as counting
from pathlib import Path

from pydantic_core import to_json

from ...files import write_atomically
from ...text import count, one_line, printable, shown_path
from ..difference import FORMAT, Difference, OutputPair
from ..templating import TEMPLATES
from .terminal import console, say, table

DATA, PAGE, PAIR = "diff.json", "diff.html", "pair"
_LISTED, _MOST_BARS = 10, 400


@contextmanager
def progress() -> Iterator[Callable[[], None]]:
    """Gives what to call for each node."""
    nodes = counting(1)
    with console(stderr=True).status("opening the models…") as status:
        yield lambda: status.update(f"{next(nodes):,} nodes computed")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2g}"


def _output_rows(result: Difference) -> list[tuple[str, ...]]:
    def row(each: OutputPair) -> tuple[str, ...]:
        name = " / ".join(dict.fromkeys(filter(None, (each.first, each.second))))
        verdict = "same" if each.is_same else f"differs: {each.detail}" if each.detail else "differs"
        numbers = ("", "") if each.is_same else map(_number, (each.largest_gap, each.error))
        return one_line(name, 80), verdict, *numbers

    return [row(each) for each in sorted(result.outputs, key=lambda each: each.is_same)]


def _headline(result: Difference) -> str:
    inputs = f"{count(result.runs, 'set')} of made-up inputs" if result.made_up else "the given inputs"
    return f"The models compute the same on {inputs}" if result.is_same else "The models differ"


def _pair_command(out: Path) -> str:
    a, b = (shown_path(out / PAIR / name) for name in "ab")
    return shlex.join(["opdiff", "diff", f"{a}/model.onnx", f"{b}/model.onnx", "--input", a])


def summarize(result: Difference, out: Path) -> None:
    screen, rows = console(), _output_rows(result)
    listing = table("output", "result", "largest gap", "relative error", numbers=2)
    for row in rows[:_LISTED]:
        listing.add_row(*row, style="green" if row[1] == "same" else "red")
    screen.print(listing)
    if rest := rows[_LISTED:]:
        say(screen, f"… and {len(rest)} more, of which {sum(row[1] != 'same' for row in rest)} differ")
    if result.borrowed:
        say(screen, one_line(f"computed by onnxruntime: {', '.join(result.borrowed)}"), "yellow")
    if place := result.parting:
        say(screen, "\n" + one_line(f"They part at {place.second} of {result.second}"), "red")
        say(screen, "  " + one_line(f"beside {place.first} of {result.first}: {place.detail}"))
    if result.pair:
        say(screen, f"  {_pair_command(out)}", "cyan")
    if len(result.ranked) > 1:
        ranking = table("node that adds the most error", "adds", "so far", numbers=1)
        for each in result.ranked[:_LISTED]:
            ranking.add_row(one_line(each.second, 200), _number(each.added), _number(each.accumulated))
        screen.print()
        screen.print(ranking)
    say(screen, f"\n{_headline(result)}. Report: {out / PAGE}", "bold")


def _plot(result: Difference) -> dict[str, object]:
    """Places and heights from 0 to 1, on a logarithmic scale. A bar stands for the worst of the nodes that share it."""
    step = math.ceil(len(result.nodes) / _MOST_BARS)
    nodes = [max(result.nodes[at : at + step], key=lambda each: each.added) for at in range(0, len(result.nodes), step)]
    powers = [math.log10(each) for node in nodes for each in (node.added, node.accumulated) if 0 < each < math.inf]
    top = math.floor(max(powers, default=0)) + 1
    bottom = max(math.ceil(min(powers, default=0)) - 1, top - 8)

    def height(error: float) -> float:
        return min(max((math.log10(error) - bottom) / (top - bottom), 0), 1) if error else 0

    return {
        "bars": [(at / len(nodes), height(n.added), height(n.accumulated), n) for at, n in enumerate(nodes)],
        "ticks": [(height(10.0**power), f"1e{power}") for power in range(bottom, top + 1)],
    }


def write(result: Difference, out: Path) -> None:
    page = TEMPLATES.get_template("diff.html.jinja").render(
        result=result,
        headline=_headline(result),
        outputs=_output_rows(result),
        command=_pair_command(out),
        plot=_plot(result) if result.ranked else None,
        number=_number,
    )
    write_atomically(out / PAGE, printable(page).encode())
    data = {"format": FORMAT, "is_same": result.is_same} | asdict(result)
    write_atomically(out / DATA, to_json(data, indent=1, inf_nan_mode="strings"))
