"""A report's entry together with what its folder holds, for the writers that show a finding in full."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.functions import LOCAL_DOMAIN
from ...engine.ir.graph import Graph, bare, domain_of
from ...engine.ir.printing import model_text
from ...engine.ir.proto import from_proto
from ...oracles.adapters.limits import nodes_of
from ..baseline import layout
from ..baseline.case import ORDINARY, REWRITTEN_FILE, Case, Status, read_case
from ..baseline.repro import SCRIPT_FILE
from ..baseline.signature import Signature
from ..errors import BadInput
from ..files import read_file
from ..judging.verdicts import Verdict
from ..onnx_files import load_model
from ..text import one_line, replay_command, value_text
from .reasons import reasons
from .report import Entry
from .templating import SYMPTOMS, TEMPLATES

_OPS_NAMED = 6
_INPUTS_SHOWN = 16


def symptom_of(verdict: str, ops: list[str]) -> str:
    named = ", ".join(ops[:_OPS_NAMED]) + (", …" if len(ops) > _OPS_NAMED else "")
    return f"{SYMPTOMS.get(verdict, verdict)} in {named}" if Verdict(verdict).is_finding else named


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
    def as_seen(self) -> Case:
        """The case with the status that it had in the run, or what the entry says of it."""
        entry = self.entry
        signature = Signature(verdict=Verdict(entry.verdict), ops=frozenset(entry.ops))
        case = self.case or Case(self.folder.name, entry.target, "", signature, entry.ops)
        return replace(case, status=Status.ACCEPTED if entry.status == "known" else Status.NEW)

    @cached_property
    def example(self) -> Example | None:
        with suppress(BadInput, OSError):
            return layout.load(self.folder, undefined=self.as_seen.undefined, as_stored=self.as_seen.measured)
        return None

    @property
    def rewritten_graph(self) -> Graph | None:
        """What an optimizer made of the model."""
        with suppress(BadInput, InvalidModel, UnsupportedModel):
            return from_proto(load_model(self.folder / REWRITTEN_FILE)).graph
        return None

    @property
    def rewritten_text(self) -> str:
        return text_of(self.folder / REWRITTEN_FILE)

    @cached_property
    def ordinary_text(self) -> str:
        return ordinary_text(self.folder, self.as_seen)

    @cached_property
    def script(self) -> str:
        with suppress(BadInput):
            return read_file(self.folder / SCRIPT_FILE).decode(errors="replace").rstrip()
        return ""

    @property
    def ops(self) -> list[str]:
        """The operators, each with its domain if that is not the default one."""
        ops = (op for op in self.as_seen.signature.ops if domain_of(op) != LOCAL_DOMAIN)
        whole = {bare(op): op.replace("::", ".") for op in ops}
        return [whole.get(op, op) for op in self.entry.ops]

    @property
    def symptom(self) -> str:
        has_passed = self.entry.status in ("fixed", "passing")
        return symptom_of(self.as_seen.verdict if has_passed else self.entry.verdict, self.ops)

    @property
    def detail(self) -> str:
        """What happened, with the root cause first. Runtimes write that on the last line."""
        *context, cause = self.entry.detail.strip().splitlines() or [""]
        return re.sub(r"^\s*(\d+: )?", "", cause) + (f"\n({' '.join(context)})" if context else "")

    @property
    def title(self) -> str:
        return one_line(f"{self.entry.target}: {self.symptom}")

    @property
    def command(self) -> str:
        return replay_command(self.folder, self.entry.target)

    @property
    def model(self) -> str:
        return model_text(self.example.proto, brief=True).rstrip() if self.example else ""

    @property
    def values(self) -> list[tuple[str, str, str]]:
        """Rows of role, name and value, for the step's inputs and its wrong output."""
        worst, steps = self.as_seen.worst, self.example.steps if self.example else ()
        step = worst.get("step", 0)
        feeds = list(steps[step].items()) if step < len(steps) else []
        role = f"input, step {step}" if len(steps) > 1 else "input"
        rows = [(role, name, value_text(feed)) for name, feed in feeds[:_INPUTS_SHOWN]]
        return rows + [
            (role, worst.get("output", ""), str(worst.get(role))) for role in ("expected", "actual") if role in worst
        ]

    @property
    def text(self) -> str:
        """The whole card as plain text."""
        why = reasons(self.case) if self.case else {}
        return TEMPLATES.get_template("card.txt.jinja").render(card=self, reasons=why).rstrip()


def text_of(path: Path) -> str:
    """Returns the text of a model, less the opsets that it does not use, or nothing if it cannot be read."""
    # A broken optimizer may write anything.
    with suppress(Exception):
        model = load_model(path)
        used = {"", *(node.domain for node in nodes_of(model.graph))}
        for unused in [each for each in model.opset_import if each.domain not in used]:
            model.opset_import.remove(unused)
        return model_text(model, brief=True).rstrip()
    return ""


def ordinary_text(folder: Path, case: Case) -> str:
    """Returns the model of a case's ordinary example, and how it fails."""
    text = text_of(folder / ORDINARY / "model.onnx")
    return f"{text}\n{one_line(case.ordinary.detail)}" if text and case.ordinary else ""
