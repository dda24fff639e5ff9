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
_FLOOR, _CEILING = 0.1, 0.9
"""Of the plot's height. Zero lies below the logarithmic scale, and what is not finite above it."""
_CONVERT = """import json, onnx
from onnxruntime.transformers.onnx_model import OnnxModel

keep = json.load(open({data!r}))["keep"]
model = OnnxModel(onnx.load({model!r}))
model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, node_block_list=keep)
model.save_model_to_file("mixed.onnx")"""
_QUANTIZE = """import json

keep = json.load(open({data!r}))["keep"]  # Quantize {model!r} as before, with nodes_to_exclude=keep."""


@contextmanager
def progress() -> Iterator[Callable[[], None]]:
    """Gives what to call for each node."""
    nodes = counting(1)
    with console(stderr=True).status("opening the models…") as status:
        yield lambda: status.update(f"{next(nodes):,} nodes computed")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2g}" if math.isfinite(value) else "not finite"


def _output_rows(result: Difference) -> list[tuple[str, ...]]:
    def row(each: OutputPair) -> tuple[str, ...]:
        name = " / ".join(dict.fromkeys(filter(None, (each.first, each.second))))
        verdict = "same" if each.is_same else f"differs: {each.detail}" if each.detail else "differs"
        if each.bound is not None and each.largest_gap is not None:
            verdict = f"{'within' if each.is_same else 'beyond'} your limit of {_number(each.bound)}"
        numbers = map(_number, (each.largest_gap, each.relative_gap, each.error))
        return "good" if each.is_same else "bad", one_line(name, 80), one_line(verdict, 200), *numbers

    return [row(each) for each in sorted(result.outputs, key=lambda each: each.is_same)]


def _headline(result: Difference) -> str:
    inputs = f"{count(result.runs, 'set')} of made-up inputs" if result.made_up else "the given inputs"
    if result.is_same:
        return f"The models {'agree within your limit' if result.limit else 'compute the same'} on {inputs}"
    gap = max((each.relative_gap or 0.0 for each in result.outputs if not each.is_same), default=0.0)
    return "The models differ" + (f" by {gap:.2g} of an output's largest magnitude" if 0 < gap < math.inf else "")


def _keep(result: Difference, out: Path) -> tuple[str, str]:
    """Returns what to keep in a sentence, and the code that converts the model so."""
    meets = f"meets {result.keep_meets or 'your limit'} on the engine"
    code = _QUANTIZE if result.is_quantized else _CONVERT
    return (
        f"With {len(result.keep):,} of A's {result.node_count:,} nodes left as they are, the copy {meets}.",
        code.format(data=shown_path(out / DATA), model=result.first),
    )


def _pair_command(out: Path) -> str:
    a, b = (shown_path(out / PAIR / name) for name in "ab")
    return shlex.join(["opdiff", "diff", f"{a}/model.onnx", f"{b}/model.onnx", "--input", a])


def summarize(result: Difference, out: Path) -> None:
    screen, rows = console(), _output_rows(result)
    listing = table("output", "result", "largest gap", "of its largest", "relative error", numbers=2)
    for row in rows[:_LISTED]:
        listing.add_row(*row[1:], style="green" if row[0] == "good" else "red")
    screen.print(listing)
    if rest := rows[_LISTED:]:
        say(screen, f"… and {len(rest)} more, of which {sum(row[0] == 'bad' for row in rest)} differ")
    if result.borrowed:
        say(screen, one_line(f"computed by onnxruntime: {', '.join(result.borrowed)}"), "yellow")
    if place := result.divergence:
        say(screen, "\n" + one_line(f"They part at {place.second} of {result.second}"), "red")
        say(screen, "  " + one_line(f"beside {place.first} of {result.first}: {place.detail}"))
    if result.pair:
        say(screen, f"  {_pair_command(out)}", "cyan")
    if len(result.ranked) > 1:
        ranking = table("node that adds the most error", "why", "adds", "so far", numbers=2)
        for each in result.ranked[:_LISTED]:
            ranking.add_row(one_line(each.second, 200), each.reason, _number(each.added), _number(each.accumulated))
        screen.print()
        screen.print(ranking)
    for note in result.notes:
        say(screen, "\n" + one_line(note), "yellow")
    if result.keep:
        sentence, code = _keep(result, out)
        say(screen, f"\n{sentence}", "bold")
        say(screen, code, "cyan")
    say(screen, f"\n{_headline(result)}. Report: {out / PAGE}", "bold")


def _plot(result: Difference) -> dict[str, object]:
    """Places and heights from 0 to 1, on a logarithmic scale. A bar stands for the worst of the nodes that share it."""
    step = math.ceil(len(result.nodes) / _MOST_BARS)
    marked = result.divergence.second if result.divergence else ""
    groups = (result.nodes[at : at + step] for at in range(0, len(result.nodes), step))
    nodes = [max(group, key=lambda each: (each.second == marked, each.added)) for group in groups]
    powers = [math.log10(each) for node in nodes for each in (node.added, node.accumulated) if 0 < each < math.inf]
    top = math.floor(max(powers, default=0)) + 1
    bottom = max(math.ceil(min(powers, default=0)) - 1, top - 8)

    def height(error: float) -> float:
        if not 0 < error < math.inf:
            return 1 if error else 0
        return _FLOOR + (_CEILING - _FLOOR) * max((math.log10(error) - bottom) / (top - bottom), 0)

    ticks = [(0.0, "0"), *((height(10.0**power), f"1e{power}") for power in range(bottom, top + 1))]
    if any(math.inf in (node.added, node.accumulated) for node in nodes):
        ticks.append((1.0, "overflow, NaN"))
    bars = [(at / len(nodes), height(n.added), height(n.accumulated), n) for at, n in enumerate(nodes)]
    return {"bars": bars, "ticks": ticks, "marked": marked}


def write(result: Difference, out: Path) -> None:
    page = TEMPLATES.get_template("diff.html.jinja").render(
        result=result,
        headline=_headline(result),
        outputs=_output_rows(result),
        command=_pair_command(out),
        keep=_keep(result, out),
        plot=_plot(result) if result.ranked else None,
        number=_number,
    )
    write_atomically(out / PAGE, printable(page).encode())
    data = {"format": FORMAT, "is_same": result.is_same} | asdict(result)
    write_atomically(out / DATA, to_json(data, indent=1, inf_nan_mode="strings"))
