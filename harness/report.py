"""A run's results, as `report.json` holds them. docs/reports.md describes the format."""

import json
import os
import platform
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from .case import ACCEPTED, read_json
from .compare import Verdict
from .errors import BadInput
from .events import Event, Failed, Finished, Fixed, Flaked, Noted, Progressed, Started, Superseded
from .shard import Explored

FORMAT = 1
REPORT_FILE = "report.json"
_FAULTS_KEPT = 20


@dataclass
class TargetResults:
    version: str = ""
    verdicts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(map(str, Verdict), 0))
    seconds: float = 0.0
    skipped: int = 0
    """Examples that it sat out: it had used its share of the time, or had refused their like."""
    support: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    """Counts by operator, dtype and verdict."""

    @property
    def judged(self) -> int:
        return sum(self.verdicts.values()) - self.verdicts[Verdict.UNSUPPORTED] - self.verdicts[Verdict.INCONCLUSIVE]


@dataclass
class Entry:
    """A case on one target."""

    case: str
    target: str
    verdict: str
    ops: list[str]
    status: str
    """"new" until the case is accepted, then "known"; outside `findings`, "flaky" or "fixed"."""
    detail: str = ""
    hits: int = 0
    first_seen: float = 0.0
    """Seconds into the run."""
    flaky: bool = False


def _environment() -> dict[str, Any]:
    return {
        **{package: version(package) for package in ("opdiff", "onnx", "numpy", "hypothesis")},
        "python": platform.python_version(),
        "system": platform.platform(),
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }


def _processor() -> str:
    lines = info.read_text().splitlines() if (info := Path("/proc/cpuinfo")).exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


@dataclass
class Report:
    settings: dict[str, Any]
    """The fields of `Plan`."""
    format: int = FORMAT
    run: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    state: str = "running"
    """Or "finished" or "interrupted"."""
    seconds: float = 0.0
    environment: dict[str, Any] = field(default_factory=_environment)
    examples: int = 0
    families: dict[str, int] = field(default_factory=dict)
    ops: dict[str, int] = field(default_factory=dict)
    unreached: list[str] = field(default_factory=list)
    findings: list[Entry] = field(default_factory=list)
    flaky: list[Entry] = field(default_factory=list)
    fixed: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own, each once."""
    targets: dict[str, TargetResults] = field(default_factory=dict)
    generation_seconds: float = 0.0
    resume: dict[str, Any] = field(default_factory=lambda: {"next": 0, "pending": []})
    """The number of the next example, and the recipes of earlier ones that are not judged yet."""

    def __post_init__(self) -> None:
        self._origin = time.monotonic() - self.seconds

    def tick(self) -> float:
        self.seconds = round(time.monotonic() - self._origin, 2)
        return self.seconds

    @property
    def new(self) -> list[Entry]:
        return [entry for entry in self.findings if entry.status == "new"]

    @property
    def known(self) -> list[Entry]:
        return [entry for entry in self.findings if entry.status == "known"]

    def apply(self, event: Event) -> None:
        self.tick()
        match event:
            case Started(versions, ops):
                self.state, self.fixed = "running", []
                self.unreached = [op for op in ops if op not in self.ops]
                for name, text in versions.items():
                    self.targets.setdefault(name, TargetResults()).version = text
            case Noted(text) if text not in self.notes:
                self.notes.append(text)
            case Progressed(explored):
                self._count(explored)
            case Failed():
                self._record(event)
            case Superseded(folder, successor):
                hits = sum(entry.hits for entry in self.findings if entry.case == str(folder))
                self.findings = [entry for entry in self.findings if entry.case != str(folder)]
                next(entry for entry in self.findings if entry.case == str(successor)).hits += hits
            case Fixed(case, folder, target, verdict):
                self.findings = [e for e in self.findings if (e.case, e.target) != (str(folder), target)]
                self.fixed.append(Entry(str(folder), target, verdict, case.ops, "fixed", case.reason))
            case Flaked(folder, target, verdict, detail, ops):
                same = [e for e in self.flaky if e.case == str(folder)]
                if not same:
                    self.flaky.append(Entry(str(folder), target, verdict, ops, "flaky", detail, 0, self.seconds, True))
                (same or self.flaky)[-1].hits += 1
            case Finished(interrupted):
                self.state = "interrupted" if interrupted else "finished"

    def _record(self, event: Failed) -> None:
        case, key = event.case, (str(event.folder), event.target)
        entry = next((each for each in self.findings if (each.case, each.target) == key), None)
        if entry is None:
            entry = Entry(*key, case.verdict, case.ops, "", case.detail, 0, self.seconds, case.flaky)
            self.findings.append(entry)
        entry.status = "known" if case.status == ACCEPTED else "new"
        entry.hits += event.hits

    def _count(self, explored: Explored) -> None:
        self.examples += explored.families.total()
        self.families = dict(sorted((Counter(self.families) + explored.families).items()))
        self.ops = dict(sorted((Counter(self.ops) + explored.ops).items()))
        self.unreached = [op for op in self.unreached if op not in self.ops]
        self.generation_seconds += explored.spent[""]
        for name, results in self.targets.items():
            results.seconds += explored.spent[name]
            results.skipped += explored.skipped[name]
        for (name, verdict), count in explored.verdicts.items():
            self.targets[name].verdicts[verdict] += count
        for (name, op, dtype, verdict), count in explored.support.items():
            counts = self.targets[name].support.setdefault(op, {}).setdefault(dtype, {})
            counts[verdict] = counts.get(verdict, 0) + count
        for fault in explored.faults:
            # The first line names the example, and the last holds its particulars.
            if len(self.faults) < _FAULTS_KEPT and all(_frames(fault) != _frames(other) for other in self.faults):
                self.faults.append(fault)

    def to_json(self) -> bytes:
        # Not asdict, which would copy the whole support matrix on every save.
        data = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return json.dumps({"format": self.format, **data}, default=vars).encode() + b"\n"


def _frames(fault: str) -> list[str]:
    return [line for line in fault.splitlines() if line.startswith("  File")]


def read_report(folder: Path) -> Report:
    path = folder / REPORT_FILE
    data = read_json(path, "a report", FORMAT)
    try:
        entries = {name: [Entry(**entry) for entry in data[name]] for name in ("findings", "flaky", "fixed")}
        targets = {name: TargetResults(**results) for name, results in data["targets"].items()}
        data.update(entries, targets=targets)
        return Report(**data)
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} lacks a field or has a malformed one: {error}") from None
