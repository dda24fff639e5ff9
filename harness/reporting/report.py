"""A run's results, as `report.json` holds them. docs/reports.md describes the format."""

import json
import os
import platform
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NotRequired

import psutil
from typing_extensions import TypedDict

from ...oracles.cpus import cpuinfo
from ..baseline.case import Outcome, Status
from ..judging.verdicts import Verdict
from ..triage.causes import Shared
from . import events
from .events import CaseRef, OutputResult, Workaround
from .ledger import SHARED, Ledger, Row
from .tally import Tally

FORMAT = 1
REPORT_FILE = "report.json"
_FAULTS_KEPT = 20


@dataclass
class TargetResults:
    version: str = ""
    verdicts: dict[Verdict, int] = field(default_factory=lambda: dict.fromkeys(Verdict, 0))
    seconds: float = 0.0
    skipped: int = 0
    """Examples that it sat out: it had used its share of the time, or they were too large for it."""
    unconfirmed: int = 0
    """Graphs in which a node strayed, though no part of them failed as a model of its own."""
    support: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    """Counts by operator, dtype and verdict."""
    passes: dict[str, int] = field(default_factory=dict)
    """By pass of an optimizer: the models that it changed."""

    def __post_init__(self) -> None:
        self.verdicts = dict.fromkeys(Verdict, 0) | self.verdicts

    @property
    def failed(self) -> int:
        return sum(count for verdict, count in self.verdicts.items() if verdict.is_finding)

    @property
    def judged(self) -> int:
        return self.verdicts[Verdict.PASS] + self.failed


@dataclass
class Entry:
    """A case on one target."""

    case: str
    target: str
    verdict: str
    ops: list[str]
    status: str
    """"new" until the case is accepted, then "known"; outside `findings`, "fixed" or "passing"."""
    detail: str = ""
    hits: int = 0
    first_seen: float = 0.0
    """Seconds into the run."""
    flaky: bool = False
    pending: bool = False
    regressed: bool = False

    @property
    def outcome(self) -> Outcome:
        unsettled = Outcome.PENDING if self.pending else Outcome.FLAKY if self.flaky else Outcome.NEW
        return Outcome.KNOWN if self.status == "known" else unsettled


class Resume(TypedDict):
    next: int
    """The number of the next example."""
    pending: Sequence[tuple[str, str, int, int]]
    """The recipes of earlier ones that are not judged yet."""
    ledger: NotRequired[list[Row]]


def _environment() -> dict[str, Any]:
    return {
        **{package: version(package) for package in ("opdiff", "onnx", "numpy", "hypothesis")},
        "python": platform.python_version(),
        "system": platform.platform(),
        "processor": cpuinfo("model name"),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }


@dataclass
class Report:
    settings: dict[str, Any]
    """The fields of `Config`."""
    format: int = FORMAT
    run: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    state: str = "running"
    """Or "finished", "interrupted" or "failed"."""
    error: str = ""
    """Why it failed."""
    seconds: float = 0.0
    environment: dict[str, Any] = field(default_factory=_environment)
    examples: int = 0
    families: dict[str, int] = field(default_factory=dict)
    ops: dict[str, int] = field(default_factory=dict)
    judged: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By operator: the output elements that were not open, and all."""
    nodes: tuple[int, int] = (0, 0)
    """Of a user's model, over all steps: those that were judged, and all."""
    outputs: list[OutputResult] = field(default_factory=list)
    workarounds: list[Workaround] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    findings: list[Entry] = field(default_factory=list)
    fixed: list[Entry] = field(default_factory=list)
    passing: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own, each once."""
    targets: dict[str, TargetResults] = field(default_factory=dict)
    locations: dict[str, str] = field(default_factory=dict)
    """Where each target was imported from."""
    generation_seconds: float = 0.0
    resume: Resume = field(default_factory=lambda: Resume(next=0, pending=[]))

    def __post_init__(self) -> None:
        self._origin = time.monotonic() - self.seconds
        self.ledger = Ledger(self.resume.get("ledger", ()))

    def tick(self) -> float:
        self.seconds = round(time.monotonic() - self._origin, 2)
        return self.seconds

    def entries(self, *outcomes: Outcome) -> list[Entry]:
        return [entry for outcome in outcomes for entry in self.findings if entry.outcome == outcome]

    @property
    def unexplained(self) -> list[Entry]:
        """The findings that fail the run."""
        return self.entries(Outcome.NEW, Outcome.FLAKY, Outcome.PENDING)

    @property
    def unexpected(self) -> list[OutputResult]:
        """The outputs that differ from those that the user gave, or are beyond the user's limit."""
        own = (each for each in self.outputs if each.against == "expected" or each.has_limit)
        return [each for each in own if Verdict(each.verdict).is_finding]

    def outcomes(self, target: str) -> dict[Outcome, int]:
        return self.ledger.outcomes(target, {entry.case: entry.outcome for entry in self.findings})

    def apply(self, event: events.Event) -> None:
        self.tick()
        match event:
            case events.Started(versions, ops):
                self.state, self.error, self.passing = "running", "", []
                self.unreached = [op for op in ops if op not in self.ops]
                for name, text in versions.items():
                    self.targets.setdefault(name, TargetResults()).version = text
            case events.Noted(text) if text not in self.notes:
                self.notes.append(text)
            case events.Counted(tally, failures):
                self._count(tally)
                for target, verdict, causes in failures:
                    self.targets[target].verdicts[Verdict(verdict)] += 1
                    self.ledger.add(target, verdict, map(_ledger_name, causes))
                    self._record(causes, hits=1)
            case events.Sighted(ref):
                self._record([ref], hits=0)
            case events.Replaced(folder, successors):
                hits = sum(entry.hits for entry in self.findings if entry.case == str(folder))
                self.drop(str(folder), list(map(_ledger_name, successors)))
                self._record(successors, hits)
            case events.Passed((case, folder, target), verdict, why):
                entries = self.passing if why else self.fixed
                entries[:] = [each for each in entries if (each.case, each.target) != (str(folder), target)]
                entries.append(
                    Entry(str(folder), target, verdict, case.ops, "passing" if why else "fixed", why or case.reason)
                )
            case events.Checked(nodes, outputs):
                self.nodes = self.nodes[0], nodes or self.nodes[1]
                latest = {(each.target, each.step, each.output): each for each in (*self.outputs, *outputs)}
                self.outputs = list(latest.values())
            case Workaround():
                self.workarounds.append(event)
            case events.Finished(state, error):
                self.state, self.error = state, error

    def drop(self, case: str, successors: Sequence[str] = ()) -> None:
        """Removes an entry that has no successor, such as a deleted case. Its examples then count as skipped."""
        self.findings = [entry for entry in self.findings if entry.case != case]
        for target, verdict, _, count in self.ledger.replace(case, successors):
            self.targets[target].verdicts[Verdict(verdict)] -= count
            self.targets[target].skipped += count

    def _record(self, causes: Sequence[CaseRef | Shared], hits: int) -> None:
        refs = (each for each in causes if isinstance(each, CaseRef))
        for key, case in {(str(folder), target): case for case, folder, target in refs}.items():
            entry = next((each for each in self.findings if (each.case, each.target) == key), None)
            if entry is None:
                entry = Entry(*key, case.verdict, case.ops, "", case.detail, 0, self.seconds, case.flaky)
                self.findings.append(entry)
            entry.status = "known" if case.status == Status.ACCEPTED else "new"
            entry.pending, entry.regressed = case.is_pending, case.status == Status.FIXED
            entry.hits += hits

    def _count(self, tally: Tally) -> None:
        self.nodes = self.nodes[0] + tally.nodes, self.nodes[1]
        self.examples += tally.families.total()
        self.families = dict(sorted((Counter(self.families) + tally.families).items()))
        self.ops = dict(sorted((Counter(self.ops) + tally.ops).items()))
        self.unreached = [op for op in self.unreached if op not in self.ops]
        for op, elements in tally.elements.items():
            before = self.judged.get(op, (0, 0))
            self.judged[op] = before[0] + tally.judged[op], before[1] + elements
        self.generation_seconds += tally.spent[""]
        for name, results in self.targets.items():
            results.seconds += tally.spent[name]
            results.skipped += tally.skipped[name]
            results.unconfirmed += tally.unconfirmed[name]
        for (name, verdict), count in tally.verdicts.items():
            self.targets[name].verdicts[Verdict(verdict)] += count
        for (name, op, dtype, verdict), count in tally.support.items():
            counts = self.targets[name].support.setdefault(op, {}).setdefault(dtype, {})
            counts[verdict] = counts.get(verdict, 0) + count
        for (name, each), count in tally.passes.items():
            self.targets[name].passes[each] = self.targets[name].passes.get(each, 0) + count
        for fault in tally.faults:
            # The first line names the example, and the last holds its particulars.
            if len(self.faults) < _FAULTS_KEPT and all(_frames(fault) != _frames(other) for other in self.faults):
                self.faults.append(fault)

    def to_json(self, **more: Any) -> bytes:
        # Not asdict, which would copy the whole support matrix on every save.
        data = {name: value for name, value in vars(self).items() if name not in ("_origin", "ledger")}
        data["targets"] = {
            name: vars(each) | {"outcomes": self.outcomes(name), "shared": self.ledger.shared(name)}
            for name, each in self.targets.items()
        }
        data["resume"] = {**self.resume, "ledger": self.ledger.rows}
        return json.dumps({"format": self.format, **data, **more}, default=vars).encode() + b"\n"


def _ledger_name(cause: CaseRef | Shared) -> str:
    return SHARED if isinstance(cause, Shared) else str(cause.folder)


def _frames(fault: str) -> list[str]:
    return [line for line in fault.splitlines() if line.startswith("  File")]
