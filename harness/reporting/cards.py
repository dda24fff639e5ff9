"""A report's entry together with what its folder holds, for the writers that show a finding in full."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.functions import LOCAL_DOMAIN
from ...engine.ir.graph import Graph, bare, domain_of
from ...engine.ir.proto import from_proto
from ...oracles.adapters.limits import nodes_of
from ..baseline import layout
from ..baseline.case import REWRITTEN_FILE, Case, Worst, read_case
from ..baseline.repro import SCRIPT_FILE
from ..errors import BadInput
from ..files import read_file
from ..onnx_files import load_model
from ..printing import model_text
from ..text import one_line, replay_command, value_text
from .reasons import reasons
from .report import Entry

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


def symptom_of(verdict: str, ops: list[str]) -> str:
    named = ", ".join(ops[:_OPS_NAMED]) + (", …" if len(ops) > _OPS_NAMED else "")
    return f"{_SYMPTOMS[verdict]} in {named}" if verdict in _SYMPTOMS else named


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
        case = self.case
        with suppress(BadInput, OSError):
            return layout.load(
                self.folder, undefined=bool(case and case.undefined), as_stored=bool(case and case.measured)
            )
        return None

    @property
    def rewritten_graph(self) -> Graph | None:
        """What an optimizer made of the model."""
        with suppress(BadInput, InvalidModel, UnsupportedModel):
            return from_proto(load_model(self.folder / REWRITTEN_FILE)).graph
        return None

    @property
    def rewritten_text(self) -> str:
        return rewritten_text(self.folder)

    @cached_property
    def script(self) -> str:
        with suppress(BadInput):
            return read_file(self.folder / SCRIPT_FILE).decode(errors="replace").rstrip()
        return ""

    @property
    def ops(self) -> list[str]:
        """With its domain, if that is not the default one."""
        whole = {
            bare(op): op.replace("::", ".")
            for op in (self.case.signature.ops if self.case else ())
            if domain_of(op) != LOCAL_DOMAIN
        }
        return [whole.get(op, op) for op in self.entry.ops]

    @property
    def symptom(self) -> str:
        verdict = self.case.verdict if self.case and self.entry.status in ("fixed", "passing") else self.entry.verdict
        return symptom_of(verdict, self.ops)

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
            and not (case.is_minimal or case.is_pending),
            "No smaller part shows it, so it is judged by the model's measured sensitivity.": case and case.measured,
            "No result is defined for this input: only a crash or a hang counts.": case and case.undefined,
            "Its folder is missing or damaged, so the model cannot be shown.": not self.example,
        }
        return [text for text, applies in applying.items() if applies]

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
        why = "\n".join(f"{label}: {text}" for label, text in (reasons(self.case) if self.case else ()))
        after = self.rewritten_text and f"Once it is optimized:\n{self.rewritten_text}"
        parts = (
            self.title,
            self.entry.detail,
            why,
            " ".join(self.caveats),
            self.model,
            after,
            self.value_lines,
            self.command,
        )
        return "\n\n".join(filter(None, parts))


def rewritten_text(folder: Path) -> str:
    """Of what an optimizer made of a case's model, less the opsets that it imports and does not use."""
    # A broken optimizer may write anything.
    with suppress(Exception):
        model = load_model(folder / REWRITTEN_FILE)
        used = {"", *(node.domain for node in nodes_of(model.graph))}
        for unused in [each for each in model.opset_import if each.domain not in used]:
            model.opset_import.remove(unused)
        return model_text(model, brief=True).rstrip()
    return ""
