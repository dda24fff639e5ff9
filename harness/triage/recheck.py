"""Replays a case in full: its model, its controls if it still fails, and its other forms if it does not."""

from collections.abc import Iterator
from dataclasses import replace

from ...engine.example import Example
from ...oracles.cpus import architecture_of
from ...oracles.emulation import cpu_of
from ...oracles.targets import BUILT_IN, product_of
from ..baseline.case import Case, Status
from ..baseline.features import features_of, is_opaque
from ..baseline.match import may_explain
from ..baseline.replay import Replayed, Saved, State, is_covered, is_on_another_cpu, replay
from ..baseline.site import functions_in
from ..budget import UNLIMITED
from ..judging.observation import LOST
from ..judging.runner import Runner, examples_in
from ..judging.verdicts import Verdict
from ..reducing.canonical import other_choices
from ..reducing.passes.kin import swapped
from ..reducing.passes.structure import mirrored
from ..reducing.reducer import is_reducible
from ..reducing.search import valid
from .locate import Locator


def recheck(runner: Runner, name: str, saved: Saved, must_run: bool = False) -> Replayed:
    replayed = replay(runner, name, saved, must_run)
    case, is_fixed = replayed.case, replayed.case.status == Status.FIXED
    if replayed.state == State.HOLDS and not (case.is_pending or is_fixed):
        replayed = _with_current_site(runner, replayed)
        return _with_controls(runner, replayed, saved) if replayed.state == State.HOLDS else replayed
    if replayed.state == State.FIXED and not is_fixed and case.is_about(name):
        for form in _other_forms(case, saved.example):
            seen = runner.run(name, form, must_run=must_run)
            if is_covered(case, seen) or seen.answer.ending == LOST:
                return replace(
                    replayed, state=State.UNSETTLED, why="it still fails in another dtype, opset or operator"
                )
    return replayed


def _with_current_site(runner: Runner, replayed: Replayed) -> Replayed:
    """Renews the frames, which move with each build. A crash in another function is another failure."""
    case, seen = replayed.case, replayed.seen
    # The functions of a build for another architecture lie elsewhere, so only the trigger can tell the crash there.
    if seen.verdict == Verdict.CRASH and architecture_of(case.cpu) != architecture_of(cpu_of(seen.target)):
        return replace(replayed, case=replace(case, site=replace(case.site, frames=())))
    is_same_build = product_of(seen.target) in BUILT_IN and replayed.version == case.version_of(seen.target)
    if not case.site.frames or case.flaky or is_same_build or seen.verdict not in (Verdict.ERROR, Verdict.CRASH):
        return replayed
    frames = Locator(runner, seen).frames or case.site.frames
    if functions_in(frames[:1]) != functions_in(case.site.frames[:1]) and seen.verdict == Verdict.CRASH:
        return replace(replayed, state=State.WORSE, why="it crashes in another function now")
    return replace(replayed, case=replace(case, site=replace(case.site, frames=frames)))


def _with_controls(runner: Runner, replayed: Replayed, saved: Saved) -> Replayed:
    """Runs the controls. A case whose control fails explains nothing, since it would excuse that failure."""
    case, name = replayed.case, replayed.target
    for control, _ in examples_in(saved.controls):
        if (seen := runner.run(name, control, must_run=True)).fails:
            # It passed in a fresh process. In a used one, a bug that reads stale memory may strike it by chance.
            runner.restart(name)
            seen = runner.run(name, control, must_run=True)
        is_inside = seen.fails and any(f.trigger_in(features_of(control)) is not None for f in case.signature.forms)
        if is_inside or (seen.fails and (seen.answer.ending == LOST or may_explain(case, seen))):
            state = State.UNSETTLED if is_on_another_cpu(case, name, replayed.version) else State.WORSE
            why = f"a model that passed when it was accepted fails now: {seen.verdict}: {seen.judgement.detail[:200]}"
            return replace(replayed, state=state, why=why)
    return replayed


def _other_forms(case: Case, example: Example) -> Iterator[Example]:
    if is_opaque(example) or not is_reducible(example):
        return
    signature = case.signature
    yield from (each for each in other_choices(example, UNLIMITED) if not signature.untried(features_of(each)))
    yield from valid(mirrored(example), example, UNLIMITED)
    kin = sorted({op for form in signature.also for op in form.ops - signature.ops})
    yield from filter(None, (swapped(example, node, op) for node in example.model.graph.nodes for op in kin))
