"""What `case.json` records about a finding. docs/cases.md describes the format."""

import glob
import hashlib
import json
import re
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from ...engine.ir.graph import bare
from ...oracles.targets import EMULATED, Target, product_of
from ..errors import BadInput
from ..files import read_versioned, validated
from ..judging.blame import ENGINE
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from .feature import Feature
from .migration import migrated
from .signature import Signature
from .site import Site

FORMAT = 3
CASE_FILE, REWRITTEN_FILE = "case.json", "rewritten.onnx"
CONTROLS_FILE, FORMS, ORDINARY = "controls.bin", "forms", "ordinary"


class Status(StrEnum):
    NEW = "new"
    ACCEPTED = "accepted"
    FIXED = "fixed"


class Stage(StrEnum):
    """How far triage has taken a failure."""

    RAW = "raw"
    ISOLATED = "isolated"
    """It is down to its culprit nodes and one symptom."""
    UNREDUCED = "unreduced"
    """Triage is over, but a smaller model may fail too."""
    REDUCED = "reduced"
    GENERALIZED = "generalized"


class Outcome(StrEnum):
    """What becomes of a failure. One with several causes gets the outcome that stands last here."""

    KNOWN = "known"
    FLAKY = "flaky"
    NEW = "new"
    PENDING = "pending"


class Class(StrEnum):
    """The one that matters most comes first. The last two are no bugs."""

    EVERYDAY = "everyday"
    UNUSUAL = "unusual"
    UNCLEAR = "unclear"
    BY_DESIGN = "by design"


@dataclass(frozen=True)
class Ordinary:
    """The failing example that is most like a real model. `detail` is empty if that is the minimal one."""

    models: int
    source: str
    detail: str


class TargetResult(TypedDict):
    version: str
    verdict: Verdict
    detail: str
    same: NotRequired[bool]
    """Whether it gives the very result for which the case's target is blamed."""


class Worst(TypedDict):
    output: NotRequired[str]
    step: NotRequired[int]
    expected: NotRequired[str]
    actual: NotRequired[str]


@dataclass(frozen=True)
class Case:
    name: str
    """The name of its folder."""
    target: str
    version: str
    signature: Signature
    ops: list[str]
    """The op types of its model, in order."""
    detail: str = ""
    status: Status = Status.NEW
    reason: str = ""
    beside: tuple[Symptom, ...] = ()
    """How the model's other outputs were wrong."""
    agreeing: list[str] = field(default_factory=list)
    """Independent oracles that give the same result as each other, and not the engine's."""
    answers: dict[str, TargetResult] = field(default_factory=dict)
    """What each target that was asked gave."""
    site: Site = field(default_factory=Site)
    worst: Worst = field(default_factory=Worst)
    stage: Stage = Stage.GENERALIZED
    flaky: bool = False
    rate: float = 1.0
    """The share of its reruns that failed. It is 0 if the model does not fail by itself."""
    threshold: int = 0
    """The length of its longest axis, if one less passes."""
    undefined: bool = False
    measured: bool = False
    """Whether its stored radii come from the model's sensitivity, since the engine's own admit anything."""
    cpu: str = ""
    """The processor on which it failed: its vector instructions, or QEMU's name for it."""
    fixed_in: str = ""
    run: str = ""
    found: str = ""
    hint: str = ""
    """A change under which the engine gives the same wrong result."""
    seen_in: tuple[str, ...] = ()
    """The other operators in which it was met, with the same site and message."""
    class_: Annotated[Class | None, Field(alias="class")] = None
    """The class that it was accepted with, if any. It overrides the rules, as `owner` does."""
    owner: str = ""
    documented: str = ""
    """What in the target's documentation accounts for it."""
    in_body: bool = False
    """Whether the fault lies in the function body that onnx gives for its operator."""
    ordinary: Ordinary | None = None
    entry: str = ""
    """The name of the case in whose folder this one lies as a further form. The reason is written there."""

    @property
    def path(self) -> Path:
        """Its folder, within the folder of cases."""
        return Path(self.entry, FORMS, self.name) if self.entry else Path(self.name)

    @property
    def other_ops(self) -> list[str]:
        return sorted({*self.signature.other_ops, *self.seen_in})

    @property
    def verdict(self) -> Verdict:
        return self.signature.verdict

    @property
    def is_pending(self) -> bool:
        return self.stage in (Stage.RAW, Stage.ISOLATED)

    @property
    def is_minimal(self) -> bool:
        return self.stage in (Stage.REDUCED, Stage.GENERALIZED)

    @property
    def is_known_by_site(self) -> bool:
        """Whether its site and message tell it in any model. A pass may give wrong results in many ways."""
        if self.verdict in (Verdict.ERROR, Verdict.CRASH):
            return bool(self.site.frames or (self.site.passes and self.verdict == Verdict.ERROR))
        return self.signature.is_declared and not self.site.passes

    @property
    def is_known_by_message(self) -> bool:
        """Whether it is an error that names no line, and whose text tells it in any model of its operators."""
        return self.signature.is_specific and not (
            self.signature.ending or self.signature.functions or self.site.passes
        )

    @property
    def recurs(self) -> bool:
        return self.rate > 0

    def version_of(self, name: str) -> str:
        """Returns the version in which a target failed it."""
        return self.answers[name]["version"] if name in self.answers else self.version

    @property
    def failing(self) -> list[str]:
        """The targets on which a replay of the case shows the failure."""
        return self.agreeing or [self.target]

    def is_about(self, name: str) -> bool:
        """Whether a target is some release of one that failed it."""
        return product_of(name) in map(product_of, self.failing)

    def applies_to(self, target: Target, *, inherited: bool = True) -> bool:
        """Whether the target is a release of the case's, in any options, or an optimizer that inherits the failure."""
        baselines = [target.baseline, target.baseline.partition("[")[0]]
        below = baselines if inherited and not target.only_rewrites else []
        return not set(map(product_of, self.failing)).isdisjoint([target.product, target.plain_product, *below])

    def accepted(self, reason: str) -> "Case":
        """Returns the case as accepted. Accepting one against the engine records that the oracles are wrong."""
        case = replace(self._final(), status=Status.ACCEPTED, reason=reason, fixed_in="", target=_portable(self.target))
        own = {case.target: self.answers[self.target]} if self.target in self.answers else {}
        case = replace(case, answers={_portable(name): each for name, each in self.answers.items()} | own)
        if self.target == ENGINE and self.agreeing:
            return replace(case, target=self.agreeing[0], version=self.version_of(self.agreeing[0]))
        return case

    def fixed(self, version: str = "") -> "Case":
        return replace(self._final(), status=Status.FIXED, fixed_in=version)

    def _final(self) -> "Case":
        return replace(self, stage=Stage.UNREDUCED) if self.is_pending else self

    def to_json(self) -> bytes:
        data = {"format": FORMAT, **_plain(self), "verdict": self.verdict}
        data["reason"] = "" if data.pop("entry") else self.reason
        data["class"] = data.pop("class_")
        del data["name"]
        first = ("format", "target", "version", "verdict", "status", "class", "reason", "detail", "ops")
        text = json.dumps({key: data[key] for key in first} | data, indent=2, ensure_ascii=False)
        # Each feature stands on one line.
        text = re.sub(r'\{\n +"(op|name)":[^{}]*\n *\}', lambda match: re.sub(r"\n *", " ", match[0]), text)
        return text.encode(errors="replace") + b"\n"


def _portable(name: str) -> str:
    """Leaves out the path of an emulated interpreter, since each machine finds its own by the case's CPU."""
    return product_of(name) if Path(name).parent.parent.name == EMULATED else name


def _plain(value: Any) -> Any:
    if isinstance(value, Feature):
        return {name: field for name, field in value._asdict().items() if field}
    if isinstance(value, frozenset | tuple | list):
        return list(map(_plain, sorted(value) if isinstance(value, frozenset) else value))
    return {each.name: _plain(getattr(value, each.name)) for each in fields(value)} if is_dataclass(value) else value


def case_name(target: str, signature: Signature, content: bytes = b"", run: str = "") -> str:
    """Returns a folder name. It depends on a pending case's `content`, or else on the `run`, so branches merge."""
    product = re.sub(r"[^A-Za-z0-9]+", "-", product_of(target)).strip("-")[-40:]
    ops = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(sorted(map(bare, signature.ops))))[:60] or "any"
    identity = json.dumps([target if content else product_of(target), _plain(signature), run])
    digest = hashlib.sha256(identity.encode() + content).hexdigest()
    return f"{product}-{ops}-{signature.verdict}-{f'raw-{digest[:12]}' if content else digest[:6]}".lower().strip("-")


_CASE = TypeAdapter(Case)


def read_case(folder: Path) -> Case:
    path = folder / CASE_FILE
    data = read_versioned(path, "a case", FORMAT)
    try:
        data = migrated(data, folder) if data["format"] < FORMAT else data
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"{path}: the field signature is wrong: {error!r}") from None
    case = validated(_CASE, data | {"name": folder.name, "entry": ""}, path)
    lead = folder.absolute().parent.parent
    is_form = folder.absolute().parent.name == FORMS and (lead / CASE_FILE).exists()
    return replace(case, entry=lead.name, reason=read_case(lead).reason) if is_form else case


def whereabouts(folder: Path) -> Path:
    """Returns where a case is, though `opdiff accept` may have moved it into its bug's entry."""
    moved = () if folder.exists() else folder.parent.glob(f"*/{FORMS}/{glob.escape(folder.name)}")
    return min(moved, default=folder)
