"""Replays a case on other releases of its target."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...oracles import releases
from ...oracles.targets import TargetError, parse
from ..baseline.case import CASE_FILE, TargetResult, read_case
from ..baseline.releases import release_order
from ..baseline.replay import State, open_saved, replay
from ..errors import BadInput
from ..files import write_atomically
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import Workers
from .config import Config


def bisected(folder: Path, config: Config, say: Callable[[str], object]) -> dict[str, TargetResult]:
    """Records in a case the releases that pass it, or fail it in its own way, and returns them."""
    saved = open_saved(folder, case := read_case(folder))
    target, answers = parse(saved.targets[0]), dict[str, TargetResult]()
    if not target.package:
        raise BadInput(f"{case.target} has no releases that pip installs; compare two with `opdiff replay --target`")

    @cache
    def fails(release: str) -> bool | None:
        for name in releases.installed(target, release):
            try:
                with Workers(config.timeout, config.memory) as workers:
                    replayed = replay(Runner(workers), name, saved)
            except TargetError:
                continue
            holds, verdict = replayed.state == State.HOLDS, replayed.seen.verdict
            say(
                f"{target.package} {release}: {verdict}{', in another way' if verdict.is_finding and not holds else ''}"
            )
            if not holds and verdict != Verdict.PASS:
                return None
            answers[f"{target.product}@{release}"] = TargetResult(version=replayed.version, verdict=verdict, detail="")
            return holds
        say(f"{target.package} {release}: it does not install or start")
        return None

    known = releases.releases_of(target.package)
    own = release_order(case.version.rpartition(f"{target.package} ")[2])
    start = next((each for each in known if release_order(each) >= own), known[-1])
    if not fails(start):
        raise BadInput(f"{target.package} {start} does not fail as {folder} records, so there is nothing to bisect")
    releases.search(known, start, fails)
    write_atomically(folder / CASE_FILE, replace(case, answers=case.answers | answers).to_json())
    return answers
