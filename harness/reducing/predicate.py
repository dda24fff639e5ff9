"""Tells whether an edited example still fails in the way that the original did."""

from dataclasses import replace

from ...engine.example import Example
from ...generators.scope import Scope
from ...oracles import wire
from ..judging.observation import Observation, parts_of
from ..judging.runner import Runner
from ..judging.symptom import Symptom
from ..judging.verdicts import Judgement, Verdict
from ..judging.workers import threads_for

RERUNS = 4


class Predicate:
    def __init__(
        self,
        runner: Runner,
        original: Observation,
        scope: Scope = Scope(),  # noqa: B008
        *,
        keeps_races_frequent: bool = False,
    ) -> None:
        """Admits only edits within `scope`. With `keeps_races_frequent`, one with threads must fail repeatedly."""
        self.runner, self.original, self._keeps_races_frequent = runner, original, keeps_races_frequent
        self.scope = scope if scope.admits(original.example) else Scope()
        self.is_hang = original.verdict == Verdict.TIMEOUT
        self._tries = 1
        # The passes propose many of the same examples, and some targets take a tenth of a second for each.
        self._seen: dict[int, Observation] = {}

    def observe(self, example: Example) -> Observation:
        name, workers, is_edit = self.original.target, self.runner.workers, example is not self.original.example
        if not self.scope.admits(example):
            return Observation(name, example, Judgement(Verdict.INCONCLUSIVE, "the target does not claim it"))
        key = hash((example.serialized, example.model.spelling, wire.pack(example.steps)))
        if key not in self._seen:
            may_race = threads_for(example) > 1 and not self.is_hang
            needs_all = may_race and self._keeps_races_frequent and is_edit
            # Many edits may run into one hang, and only the first needs the full timeout to put it on record.
            may_hang = is_edit and not (self.original.is_costly or workers.hanging[name].isdisjoint(parts_of(example)))
            timeout = workers.brief_timeout(name) if self.is_hang or may_hang else None
            # A failure of several steps may come from what a loaded model keeps, so no other edit may have used it.
            reuse = is_edit and self._tries == 1 and len(self.original.example.steps) == 1
            for _ in range(RERUNS if may_race else self._tries):
                self._seen[key] = self.runner.run(name, example, timeout=timeout, reuse=reuse)
                if self._seen[key].fails != needs_all:
                    break
        return self._seen[key]

    def recurs(self) -> bool:
        """Whether the original fails again. If that takes several runs, every later example gets as many."""
        for self._tries in (1, RERUNS):
            self._seen.clear()
            if self.fails_alike(self.original.example):
                return True
        return False

    def passes(self, example: Example) -> bool:
        return self.observe(example).verdict == Verdict.PASS

    def fails(self, example: Example) -> Observation | None:
        seen = self.observe(example)
        # A hang that is met on the way has a record of its own.
        return seen if seen.fails and (self.is_hang or seen.verdict != Verdict.TIMEOUT) else None

    def fails_alike(self, example: Example) -> Observation | None:
        return self._fails_with(example, self.original.symptom)

    def fails_in_any_output(self, example: Example) -> Observation | None:
        return self._fails_with(example, self.original.symptom.anywhere)

    def fails_however_mildly(self, example: Example) -> Observation | None:
        seen = self.original.symptom
        return self._fails_with(example, replace(seen, slight=seen.verdict == Verdict.VALUE, nan=False))

    def _fails_with(self, example: Example, sought: Symptom) -> Observation | None:
        """Returns a like failure. It may be grosser, but its site and its optimizer must stay."""
        seen, own = self.observe(example), self.original
        if not seen.fails or (seen.inherited and not own.inherited) or (own.frames and seen.frames != own.frames):
            return None
        return next((each for each in seen.facets if each.symptom.covers(sought)), None)
