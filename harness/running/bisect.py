"""Replays a case on other releases of its target."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...oracles.releases import bisect
from ...oracles.targets import parse, product_of
from ..baseline.case import CASE_FILE, TargetResult, read_case
from ..baseline.replay import State, open_saved, replay
from ..files import write_atomically
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import Workers
from .config import Config


def bisected(folder: Path, config: Config, say: Callable[[str], object]) -> dict[str, TargetResult]:
    """Records in a case the releases that pass it, or fail it in its own way, and returns them."""
    saved, answers = open_saved(folder, case := read_case(folder)), dict[str, TargetResult]()

    def fails(name: str, release: str) -> bool | None:
        with Workers(config.timeout, config.memory) as workers:
            replayed = replay(Runner(workers), name, saved)
        if replayed.state != State.HOLDS and replayed.seen.verdict != Verdict.PASS:
            return None
        result = TargetResult(version=replayed.version, verdict=replayed.seen.verdict, detail="")
        answers[f"{product_of(name)}@{release}"] = result
        return replayed.state == State.HOLDS

    bisect(parse(saved.targets[0]), case.version, fails, say)
    write_atomically(folder / CASE_FILE, replace(case, answers=case.answers | answers).to_json())
    return answers
