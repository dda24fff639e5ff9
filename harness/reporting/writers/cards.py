"""A report's entry together with what its folder holds, for the writers that show a finding in full."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ....engine.example import Example
from ...baseline import layout
from ...baseline.case import Case, Worst, read_case
from ...baseline.signature import Signature
from ...errors import BadInput
from ...printing import model_text
from ...text import count, one_line, replay_command, value_text
from ..report import Entry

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
        verdict = self.case.verdict if self.case and self.entry.status in ("fixed", "passing") else self.entry.verdict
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
            "This case was fixed, and fails again.": self.entry.regressed,
            "It is not reduced yet: --resume, or the next run, goes on with it.": self.entry.pending,
            "It does not fail every time, or not in one way.": self.entry.flaky and (not case or case.recurs),
            "It did not fail again by itself. A replay first runs what the process had run before.": case
            and not case.recurs,
            "It came with unrelated models, so it stands for any model.": case and not case.signature.ops,
            "It is not fully reduced, so a smaller model may fail too.": case
            and case.recurs
            and not (case.minimal or case.pending),
            "No result is defined for this input: only a crash or a hang counts.": case and case.undefined,
            "Its folder is missing or damaged, so the model cannot be shown.": not self.example,
        }
        return [text for text, applies in applying.items() if applies] + (reach(case) if case else [])

    @property
    def model(self) -> str:
        return model_text(self.example.proto, brief=True).rstrip() if self.example else ""

    @property
    def values(self) -> list[tuple[str, str, str]]:
        """Role, name and value: the inputs of the failing step, then the failing output as expected and as it came."""
        worst = self.case.worst if self.case else Worst()
        steps = self.example.steps if self.example else ()
        step = worst.get("step", 0)
        feeds = list(steps[step].items()) if step < len(steps) else []
        role = f"input, step {step}" if len(steps) > 1 else "input"
        rows = [(role, name, value_text(feed)) for name, feed in feeds[:_INPUTS_SHOWN]]
        return rows + [
            (role, worst.get("output", ""), str(worst.get(role))) for role in ("expected", "actual") if role in worst
        ]

    @property
    def value_lines(self) -> str:
        return "\n".join(one_line(f"{role} {name} = {value}") for role, name, value in self.values)

    @property
    def text(self) -> str:
        """Everything, as plain text."""
        parts = (self.title, self.entry.detail, " ".join(self.caveats), self.model, self.value_lines, self.command)
        return "\n\n".join(filter(None, parts))


def reach(case: Case) -> list[str]:
    lines = [f"It failed in {case.rate:.0%} of its reruns."] if 0 < case.rate < 1 else []
    lines += [f"It fails from a length of {case.threshold}; {case.threshold - 1} passes."] if case.threshold else []
    return lines + other_forms(case.signature)


def other_forms(signature: Signature) -> list[str]:
    """What else a case stands for."""
    ops, texts = ", ".join(signature.other_ops), len(signature.other_messages)
    lines = [f"The case also stands for {ops}, which failed in the same way."] if ops else []
    if texts:
        lines.append(f"Such inputs also gave {count(texts, 'other error text')}, which case.json lists.")
    return list(map(one_line, lines))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: str) -> str:
    """Markdown in which nothing of `text` is markup, a link or a mention."""
    line = one_line(text) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def code_block(text: str) -> str:
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"
