"""What `case.json` records about a finding. docs/cases.md describes the format."""

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from ...engine.ir.graph import bare
from ...oracles.targets import Target, product_of
from ..files import read_versioned, validated
from ..judging.blame import ENGINE
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from .migration import from_format_1
from .signature import Signature
from .site import Site
from .traits import Trait

FORMAT = 2
CASE_FILE, REWRITTEN_FILE = "case.json", "rewritten.onnx"


class Status(StrEnum):
    NEW = "new"
    ACCEPTED = "accepted"
    FIXED = "fixed"


class Outcome(StrEnum):
    """What a failing verdict comes to. One with several causes gets the outcome that stands last here."""

    KNOWN = "known"
    FLAKY = "flaky"
    NEW = "new"
    PENDING = "pending"


class Said(TypedDict):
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
    """Its folder's."""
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
    answers: dict[str, Said] = field(default_factory=dict)
    """By target, for each that was asked."""
    site: Site = field(default_factory=Site)
    worst: Worst = field(default_factory=Worst)
    pending: bool = False
    """Whether it is a failure as it came, which waits to be reduced."""
    flaky: bool = False
    recurs: bool = True
    """False if it did not fail again by itself."""
    rate: float = 1.0
    """The share of its reruns that failed."""
    threshold: int = 0
    """The length of its longest axis, if one less passes."""
    minimal: bool = True
    undefined: bool = False
    measured: bool = False
    """Whether its stored radii come from the model's sensitivity, since the engine's own admit anything."""
    cpu: str = ""
    """The vector instructions of the processor on which it failed."""
    fixed_in: str = ""
    run: str = ""
    found: str = ""

    @property
    def verdict(self) -> Verdict:
        return self.signature.verdict

    @property
    def failing(self) -> list[str]:
        """The targets on which replaying it shows the failure."""
        return self.agreeing or [self.target]

    def is_about(self, name: str) -> bool:
        """Whether a target is some release of one that failed it."""
        return product_of(name) in map(product_of, self.failing)

    def applies_to(self, target: Target, *, inherited: bool = True) -> bool:
        """Cases carry over to other releases and options, and to an optimizer that inherits the failure."""
        baselines = [target.baseline, target.baseline.partition("[")[0]]
        products = [
            target.product,
            target.plain_product,
            *(baselines if inherited and not target.only_rewrites else ()),
        ]
        return not set(map(product_of, self.failing)).isdisjoint(products)

    def accepted(self, reason: str) -> "Case":
        """To accept a case against the engine is to record that the specification backs it: the oracles are wrong."""
        case = replace(self, status=Status.ACCEPTED, reason=reason, pending=False, fixed_in="")
        if self.target == ENGINE and self.agreeing:
            oracle = self.agreeing[0]
            return replace(
                case, target=oracle, version=self.answers[oracle]["version"] if oracle in self.answers else ""
            )
        return case

    def fixed(self, version: str = "") -> "Case":
        return replace(self, status=Status.FIXED, fixed_in=version, pending=False)

    def to_json(self) -> bytes:
        data = {"format": FORMAT, **vars(self), "verdict": self.verdict}
        del data["name"]
        first = ("format", "target", "version", "verdict", "status", "reason", "detail", "ops")
        text = json.dumps({key: data[key] for key in first} | data, indent=2, ensure_ascii=False, default=_plain)
        return text.encode(errors="replace") + b"\n"


def _plain(value: Any) -> Any:
    return value.text if isinstance(value, Trait) else sorted(value) if isinstance(value, frozenset) else vars(value)


def case_name(target: str, signature: Signature, content: bytes = b"") -> str:
    """A pending case goes by its `content` too, since it stands for that one failure."""
    product = re.sub(r"[^A-Za-z0-9]+", "-", product_of(target)).strip("-")[-40:]
    ops = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(sorted(map(bare, signature.ops))))[:60] or "any"
    identity = json.dumps([target if content else product_of(target), signature], default=_plain)
    digest = hashlib.sha256(identity.encode() + content).hexdigest()
    return f"{product}-{ops}-{signature.verdict}-{f'raw-{digest[:12]}' if content else digest[:6]}".lower().strip("-")


_CASE = TypeAdapter(Case)


def read_case(folder: Path) -> Case:
    path = folder / CASE_FILE
    data = read_versioned(path, "a case", FORMAT)
    case = validated(_CASE, data | {"name": folder.name}, path)
    if data["format"] > 1:
        return case
    return replace(case, signature=from_format_1(case.signature, case.detail, case.worst, folder))
