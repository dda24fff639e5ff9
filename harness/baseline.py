"""The saved cases as one run sees them: which still fail on its targets, and where its new findings go."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..engine.example import Example
from ..engine.ir.graph import bare
from ..oracles.targets import WITNESSES, parse, product_of
from . import layout
from .case import NEW, Case
from .causes import Cause, Flake, Hit
from .compare import Judgement
from .events import Failed, Fixed, Flaked, Listener, Superseded
from .finding import Finding
from .store import Store, ensure_writable, write_folder

Replay = tuple[Case, str, Example]
_FLAKES_KEPT = 50


class Baseline:
    def __init__(self, cases: Path, out: Path, run: str, emit: Listener) -> None:
        ensure_writable(cases)
        self._store, self._out, self._run, self._emit = Store(cases.resolve()), out.resolve(), run, emit
        self._store.sweep()
        self._saved = self._store.cases()
        self._targets: Sequence[str] = ()
        self._passing: set[tuple[str, str]] = set()
        self._own: dict[str, Finding] = {}
        self._successors: dict[str, Case] = {}
        self._flakes: set[Path] = set()
        self.known: dict[str, list[Case]] = {}
        """By target: the cases that fail on it."""

    def _watched(self) -> list[str]:
        """Judging the engine means running its witnesses, and knowing their cases."""
        return list(dict.fromkeys([*self._targets, *(WITNESSES if "numpy" in self._targets else ())]))

    def replays(self, targets: Sequence[str], ops: Iterable[str] = ()) -> list[Replay]:
        """What to replay before a run. A case that passes must hide nothing, and an unaccepted one still counts."""
        self._targets, self._ops = targets, set(map(bare, ops))
        replays = []
        for case in self._saved:
            names = [name for name in self._watched() if case.applies_to(parse(name))]
            names = [name for name in names if name != "numpy" and (name in targets or case.agreeing)]
            if names:
                example = layout.load(self._store.folder / case.name, undefined=case.undefined)
                replays += [(case, name, example) for name in names]
        return replays

    def settle(self, replays: Sequence[Replay], judgements: Sequence[Judgement], *, report: bool = True) -> None:
        """Without `report`, only the cases that the run itself meets will show in it."""
        for (case, name, _), judgement in zip(replays, judgements):
            folder = self._store.folder / case.name
            in_scope = not self._ops or self._ops.intersection(case.ops)
            if judgement.verdict == case.verdict:
                self.known.setdefault(name, []).append(case)
                if report and case.status == NEW and in_scope and not self._is_baselines(case, name):
                    self._report(case, name, hits=0)
                continue
            self._passing.add((case.name, name))
            is_own = name in self._targets and product_of(name) in map(product_of, case.failing)
            if report and is_own and not judgement.verdict.is_finding:
                self._emit(Fixed(case, folder, name, judgement.verdict.value))

    def _is_baselines(self, case: Case, name: str) -> bool:
        return parse(name).baseline_name in self._targets and product_of(name) != product_of(case.target)

    def _report(self, case: Case, name: str, hits: int = 1) -> None:
        blamed = "numpy" if case.target == "numpy" else name
        if blamed == "numpy" or blamed in self._targets:
            self._emit(Failed(case, self._store.folder / case.name, blamed, hits))

    def record(self, cause: Cause) -> None:
        if isinstance(cause, Hit):
            case = self._successors.get(cause.case) or next(c for c in self.known[cause.target] if c.name == cause.case)
            self._report(case, cause.target)
        elif isinstance(cause, Finding):
            self._save(cause)
        elif isinstance(cause, Flake):
            self._keep_flake(cause)

    def _save(self, finding: Finding) -> None:
        target = parse(finding.target)

        def is_same(other: Case) -> bool:
            live = other.applies_to(target) and (other.name, finding.target) not in self._passing
            return live and other.signature.met_by(finding.case.signature.symptom, finding.profile)

        proposed = replace(finding.case, run=self._run)
        case = self._successors[finding.case.name] = self._store.add(proposed, finding.files, is_same)
        for name in {finding.target, *case.agreeing}:
            if all(case.name != each.name for each in self.known.setdefault(name, [])):
                self.known[name].append(case)
        self._report(case, finding.target)
        if case.signature is proposed.signature:
            self._supersede(case, finding.target)
            self._own[case.name] = finding

    def _supersede(self, case: Case, target: str) -> None:
        """Had the smaller case come first, the larger would have counted as a hit on it. The order must not matter."""
        for name, earlier in list(self._own.items()):
            same_target = (earlier.target, earlier.case.target) == (target, case.target)
            if same_target and case.signature.met_by(earlier.case.signature.symptom, earlier.profile):
                if not self._store.withdraw(name):
                    continue
                del self._own[name]
                self._successors = {k: case if v.name == name else v for k, v in self._successors.items()} | {
                    name: case
                }
                self.known = {each: [c for c in cases if c.name != name] for each, cases in self.known.items()}
                self._emit(Superseded(self._store.folder / name, self._store.folder / case.name))

    def _keep_flake(self, flake: Flake) -> None:
        """Beside the report, not among the cases: it is a lead for a person, and no baseline."""
        ops = list(map(bare, flake.ops))
        digest = hashlib.sha256(repr((flake.target, flake.verdict, ops)).encode(errors="replace")).hexdigest()[:8]
        folder = self._out / "flaky" / f"{flake.verdict}-{digest}"
        if folder not in self._flakes and len(self._flakes) < _FLAKES_KEPT:
            write_folder(folder, flake.files)
            self._flakes.add(folder)
        if folder in self._flakes:
            self._emit(Flaked(folder, flake.target, flake.verdict, flake.detail, ops))
