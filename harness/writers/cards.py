"""A report's entry together with what its folder holds, for the writers that show a finding in full."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...engine.example import Example
from .. import layout
from ..case import Case, read_case
from ..errors import BadInput
from ..report import Entry
from ..text import model_text, one_line, other_forms, replay_command, value_text

_SYMPTOMS = {
    "value": "wrong values",
    "shape": "wrong shape",
    "dtype": "wrong dtype",
    "error": "error",
    "crash": "crash",
    "timeout": "hang",
}
_OPS_NAMED = 6
_INPUTS_SHOWN = 16


@dataclass(frozen=True)
class Card:
    """The folder may be gone or damaged by now. Then `case` and `example` are None, and the entry alone speaks."""

    entry: Entry

    @cached_property
    def folder(self) -> Path:
        return Path(self.entry.case)

    @cached_property
    def case(self) -> Case | None:
        with suppress(BadInput):
            return read_case(self.folder)
        return None

    @cached_property
    def example(self) -> Example | None:
        with suppress(BadInput, OSError):
            return layout.load(self.folder, undefined=bool(self.case and self.case.undefined))
        return None

    @property
    def ops(self) -> str:
        names = self.entry.ops
        return ", ".join(names[:_OPS_NAMED]) + (", …" if len(names) > _OPS_NAMED else "")

    @property
    def symptom(self) -> str:
        verdict = self.case.verdict if self.case and self.entry.status == "fixed" else self.entry.verdict
        return f"{_SYMPTOMS[verdict]} in {self.ops}" if verdict in _SYMPTOMS else self.ops

    @property
    def title(self) -> str:
        return one_line(f"{self.entry.target}: {self.symptom}")

    @property
    def command(self) -> str:
        return replay_command(self.folder, self.entry.target)

    @property
    def reason(self) -> str:
        return self.case.reason if self.case else ""

    @property
    def caveats(self) -> list[str]:
        case = self.case
        applying = {
            "It does not fail every time.": self.entry.flaky,
            "The reducer ran out of time, so a smaller model may fail too.": case and not case.minimal,
            "The specification leaves this input undefined: only a crash or a hang counts.": case and case.undefined,
            "Its folder is missing or damaged, so the model cannot be shown.": not self.example,
        }
        return [text for text, applies in applying.items() if applies] + (other_forms(case.signature) if case else [])

    @property
    def model(self) -> str:
        return model_text(self.example.proto, brief=True).rstrip() if self.example else ""

    @property
    def values(self) -> list[tuple[str, str, str]]:
        """Role, name and value: the inputs of the failing step, then the failing output as expected and as it came."""
        worst = self.case.worst if self.case else {}
        steps = self.example.steps if self.example else ()
        step = worst.get("step", 0)
        feeds = list(steps[step].items()) if step < len(steps) else []
        role = f"input, step {step}" if len(steps) > 1 else "input"
        rows = [(role, name, value_text(feed)) for name, feed in feeds[:_INPUTS_SHOWN]]
        return rows + [(role, worst["output"], worst[role]) for role in ("expected", "actual") if role in worst]

    @property
    def value_lines(self) -> str:
        return "\n".join(one_line(f"{role} {name} = {value}") for role, name, value in self.values)

    @property
    def text(self) -> str:
        """Everything, as plain text."""
        parts = (self.title, self.entry.detail, " ".join(self.caveats), self.model, self.value_lines, self.command)
        return "\n\n".join(filter(None, parts))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: str) -> str:
    """Markdown in which nothing of `text` is markup, a link or a mention."""
    line = one_line(text) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def code_block(text: str) -> str:
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"
