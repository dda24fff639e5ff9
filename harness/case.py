"""What `case.json` records about a finding. docs/cases.md describes the format."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from ..engine.ir.graph import bare
from ..oracles.targets import Target, product_of
from .errors import BadInput
from .models import read_file
from .signature import Signature

FORMAT = 1
CASE_FILE = "case.json"
NEW, ACCEPTED = "new", "accepted"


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
    status: str = NEW
    reason: str = ""
    agreeing: list[str] = field(default_factory=list)
    """Independent oracles that give the same result as each other, and not the engine's."""
    answers: dict[str, dict[str, str]] = field(default_factory=dict)
    """By target: the version, verdict and detail of each that was asked."""
    worst: dict[str, Any] = field(default_factory=dict)
    """The failing output's name and step, with its expected and actual values as text."""
    flaky: bool = False
    minimal: bool = True
    """False if the reducer ran out of time."""
    undefined: bool = False
    run: str = ""
    found: str = ""

    @property
    def verdict(self) -> str:
        return self.signature.symptom.verdict

    @property
    def failing(self) -> list[str]:
        """The targets on which replaying it shows the failure."""
        return self.agreeing or [self.target]

    def applies_to(self, target: Target) -> bool:
        """Cases carry over to other releases and options, and to an optimizer from the kernels that it runs on."""
        products = {product_of(name) for name in (self.target, *self.agreeing)}
        baselines = [] if target.only_rewrites else [target.baseline, target.baseline.partition("[")[0]]
        return not products.isdisjoint([target.product, target.plain_product, *baselines])

    def to_json(self) -> bytes:
        data = {"format": FORMAT, **asdict(self), "verdict": self.verdict, "signature": self.signature.to_json()}
        del data["name"]
        first = ("format", "target", "version", "verdict", "status", "reason", "detail", "ops")
        return (
            json.dumps({key: data[key] for key in first} | data, indent=2, ensure_ascii=False).encode(errors="replace")
            + b"\n"
        )


def case_name(target: str, signature: Signature) -> str:
    product = re.sub(r"[^A-Za-z0-9]+", "-", product_of(target)).strip("-")[-40:]
    ops = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(sorted(map(bare, signature.ops))))[:60]
    digest = hashlib.sha256(json.dumps([product_of(target), signature.to_json()]).encode()).hexdigest()[:6]
    return f"{product}-{ops}-{signature.symptom.verdict}-{digest}".lower().strip("-")


def read_json(path: Path, what: str, newest: int) -> dict[str, Any]:
    """A versioned file of opdiff's."""
    try:
        data = json.loads(read_file(path))
    except ValueError as error:
        raise BadInput(f"{path} is truncated or not valid JSON: {error}") from None
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise BadInput(f"{path} is not {what} of opdiff: it has no format number")
    if data["format"] > newest:
        raise BadInput(f"{path} has format {data['format']}, newer than this opdiff's {newest}; upgrade opdiff")
    return data


def read_case(folder: Path) -> Case:
    path = folder / CASE_FILE
    data = read_json(path, "a case", FORMAT)
    try:
        known = {each.name: data[each.name] for each in fields(Case) if each.name in data}
        known.update(name=folder.name, signature=Signature.from_json(data["signature"]))
        case = Case(**known)
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} lacks a field or has a malformed one: {error}") from None
    if case.status not in (NEW, ACCEPTED):
        raise BadInput(f"{path} has status {case.status!r}; it must be {NEW!r} or {ACCEPTED!r}")
    if not all(isinstance(text, str) for text in (case.target, case.reason, case.detail)):
        raise BadInput(f"{path}: target, reason and detail must be text")
    return case
