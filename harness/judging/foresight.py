"""Gets a target's answers to many examples in few requests: several inputs to a model, and several models in a pack."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ...engine.example import Example
from ...oracles.process import Answer
from .packs import grouped, in_turn, is_packable, named_in, packed, unpacked
from .workers import Workers

_SLOW_SECONDS = 0.006
_LEAST_PACK, _LARGEST_PACK = 3, 32
_PATIENCE = 100
"""A pack may take this many times as long as a usual model. One that hangs is not worth a whole timeout."""
_MEMORY = 0.9
_TRIAL_INTERVAL = 8


@dataclass
class Foreseen:
    answers: dict[Example, Answer] = field(default_factory=dict)
    sources: dict[Example, Example] = field(default_factory=dict)
    """For each of those, the whole that was run in its place."""
    failed: dict[Example, list[Example]] = field(default_factory=dict)
    """The wholes that went wrong, each with the examples that may be to blame. A whole comes before its parts."""

    def is_own(self, example: Example) -> bool:
        """Whether it ran by itself, so that its answer is final."""
        return self.sources.get(example) is example

    def doubt(self, example: Example) -> None:
        """Its answer is wrong."""
        self.failed.setdefault(self.sources[example], []).append(example)

    def doubts(self, example: Example) -> bool:
        return example in self.failed.get(self.sources[example], ())

    def hand_out(self, whole: Example, answer: Answer, examples: Sequence[Example]) -> None:
        """The answer is to the examples in turn. If it is a failure, they need their own, unless it is a refusal."""
        if answer.failure and (answer.failure != "unsupported" or answer.step):
            self.failed[whole] = list(examples)
            return
        start = 0
        for each in examples:
            outputs = answer.outputs[start : start + len(each.steps)]
            self.answers[each], self.sources[each] = answer if answer.failure else Answer(outputs), whole
            start += len(each.steps)


class Foresight:
    """For one target. It learns whether packs pay, and which operators tend to spoil them."""

    def __init__(self, workers: Workers, name: str) -> None:
        self._workers, self._name = workers, name
        self._size, self._requests = 16, 0
        self._seconds = self._answered = 0.0
        self._runs: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()
        self._imported: set[int] = set()

    @property
    def is_slow(self) -> bool:
        target = self._workers.target(self._name)
        return not (target.batches or target.infers) and self._workers.usual_seconds(self._name) > _SLOW_SECONDS

    @property
    def is_quick(self) -> bool:
        return 0 < self._workers.usual_seconds(self._name) <= _SLOW_SECONDS

    @property
    def seconds_per_example(self) -> float:
        alone = self._workers.usual_seconds(self._name)
        return min(alone, self._seconds / self._answered) if self._answered else alone

    def note(self, example: Example, answer: Answer) -> None:
        """Of an example that ran alone. It counts if nothing but a run would have shown that it spoils a pack."""
        if id(example.model) in self._imported:
            self._runs.update(example.model.ops)
            self._refusals.update(example.model.ops if answer.failure else ())

    def of(
        self, examples: Sequence[Example], most_nodes: int, alone: Sequence[Example] = (), *, packs_only: bool = False
    ) -> Foreseen:
        """Those of one model must be next to each other. `alone` are not packed, nor is any if `most_nodes` is 0."""
        parts = {in_turn(each): each for each in (list(same) for _, same in groupby(examples, lambda e: id(e.model)))}
        foreseen, start = Foreseen(), time.monotonic()
        if most_nodes and self._is_packing_due():
            fit = self._importable([e for e, own in parts.items() if is_packable(e) and own[0] not in alone])
            for members in grouped(fit, self._size, most_nodes):
                self._run_pack(members, parts, foreseen)
            self._seconds = self._seconds * _MEMORY + time.monotonic() - start
            self._answered = self._answered * _MEMORY + sum(own[0] in foreseen.answers for own in parts.values())
        if not packs_only:
            self._run_unpacked({e: own for e, own in parts.items() if own[0] not in foreseen.answers}, foreseen)
        return foreseen

    def _run_unpacked(self, parts: dict[Example, list[Example]], foreseen: Foreseen) -> None:
        brief, full = self._timeout_of_a_whole(), self._workers.full_timeout(self._name)
        timeouts = {whole: brief if own[1:] else full for whole, own in parts.items()}
        answers = self._workers.ask_all(self._name, timeouts) if self.is_quick else {}
        for whole, own in parts.items():
            if own[1:]:
                foreseen.hand_out(whole, answers.get(whole) or self._ask(whole), own)
            elif whole in answers:
                foreseen.answers[whole], foreseen.sources[whole] = answers[whole], whole

    def _timeout_of_a_whole(self) -> float:
        workers = self._workers
        return min(max(_PATIENCE * workers.usual_seconds(self._name), 2.0), workers.full_timeout(self._name))

    def _ask(self, whole: Example) -> Answer:
        return self._workers.ask(self._name, whole, self._timeout_of_a_whole(), is_usual=False)

    def _is_packing_due(self) -> bool:
        self._requests += 1
        pays = self._seconds <= (self._answered + _LEAST_PACK) * self._workers.usual_seconds(self._name)
        return self.is_slow and (pays or self._requests % _TRIAL_INTERVAL == 0)

    def _importable(self, examples: list[Example]) -> list[Example]:
        if len(examples) < _LEAST_PACK:
            return []
        taken = [e for e, can in zip(examples, self._workers.imports(self._name, examples)) if can is not False]
        self._imported = {id(each.model) for each in taken}
        return [e for e in taken if all(4 * self._refusals[op] <= self._runs[op] for op in e.model.ops)]

    def _run_pack(self, members: list[Example], parts: dict[Example, list[Example]], foreseen: Foreseen) -> None:
        if len(members) < _LEAST_PACK:
            return
        answer = self._ask(pack := packed(members))
        if not answer.failure and all(len(each) == len(pack.model.graph.outputs) for each in answer.outputs):
            self._size = min(self._size + 2, _LARGEST_PACK)
            for member, own in zip(members, unpacked(members, answer)):
                self._runs.update(member.model.ops)
                foreseen.hand_out(pack, own, parts[member])
            return
        if answer.failure != "unsupported":
            foreseen.failed[pack] = [each for member in members for each in parts[member]]
        if answer.failure != "timeout":
            self._size = max(self._size - 1, 2 * _LEAST_PACK)
            named, middle = named_in(answer.message, members), len(members) // 2
            rest = [each for each in members if each not in named]
            for part in [rest] if 0 < len(named) <= middle else [members[:middle], members[middle:]]:
                self._run_pack(part, parts, foreseen)
