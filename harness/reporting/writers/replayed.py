"""Shows a replayed case: the model, its inputs, the expected and actual values, and what each oracle says."""

from rich.console import Console

from ....engine.ir.printing import model_text
from ....engine.numerics.tensor import to_plain
from ....oracles.targets import TargetError
from ...baseline.case import REWRITTEN_FILE
from ...baseline.replay import Saved
from ...judging.blame import witnesses_for
from ...judging.observation import Observation
from ...judging.runner import Runner
from ...judging.verdicts import Judgement, Verdict
from ...text import one_line, value_text
from ..bugs import class_of
from ..cards import ordinary_text, text_of
from ..reasons import reasons, specifications
from .terminal import say


def show(
    screen: Console, runner: Runner, saved: Saved, observations: dict[str, Observation], remarks: dict[str, str]
) -> None:
    example, case, workers = saved.example, saved.case, runner.workers
    judgements = {name: each.judgement for name, each in observations.items()}
    say(screen, one_line(str(saved.folder)), "bold")
    if case:
        applying = {"pending": case.is_pending, "flaky": case.flaky, "undefined": case.undefined}
        labels = [case.status, case.class_ or class_of(case), *filter(applying.get, applying)]
        say(screen, one_line(f"{', '.join(labels)}: {case.verdict} on {case.target} {case.version}"))
        if case.reason:
            say(screen, one_line(f"reason: {case.reason}"))
        links = [("Specification", link.address) for link in specifications(case)]
        for label, text in [*reasons(case).items(), *links]:
            say(screen, f"{label.lower()}: {text}")
    say(screen, f"\n{model_text(example.proto, brief=True)}")
    if after := text_of(saved.folder / REWRITTEN_FILE):
        say(screen, f"once it is optimized:\n{after}\n")
    if ordinary := case and ordinary_text(saved.folder, case):
        say(screen, f"a more ordinary model that fails too, in ordinary/:\n{ordinary}\n")
    for step, feeds in enumerate(example.steps):
        if len(example.steps) > 1:
            say(screen, f"step {step}", "bold")
        for name, feed in feeds.items():
            say(screen, one_line(f"input {name} = {value_text(feed)}"))
        for at, name in enumerate([] if example.undefined else example.model.graph.outputs):
            say(screen, one_line(f"expected {name} = {value_text(to_plain(example.values[step][name]))}"), "green")
            for target, judgement in judgements.items():
                if judgement.output and judgement.step == step:
                    for outputs in observations[target].answer.outputs[step : step + 1]:
                        say(screen, one_line(f"actual {name} = {value_text(outputs[at])} on {target}"), "red")
    say(screen)
    failing = [workers.target(name) for name, judgement in judgements.items() if judgement.verdict.is_finding]
    others = [each for target in failing for each in witnesses_for(target) if each not in judgements]
    workers.launch(others)
    for name, judgement in judgements.items():
        _show_verdict(screen, f"{name} {workers.version(name)}", judgement)
        if remarks[name]:
            say(screen, one_line(f"  {remarks[name]}"), "bold")
    for name in dict.fromkeys(others):
        try:
            if not workers.is_too_large(name, example):
                judgement = runner.observe(name, example).judgement
                _show_verdict(screen, f"witness {name} {workers.version(name)}", judgement)
        except TargetError as error:
            say(screen, one_line(str(error)), "dim")
    say(screen)


def _show_verdict(screen: Console, label: str, judgement: Judgement) -> None:
    style = "red" if judgement.verdict.is_finding else "green" if judgement.verdict == Verdict.PASS else "yellow"
    place = f"{judgement.output} " if judgement.output else ""
    detail = f": {place}{judgement.detail}" if judgement.detail else ""
    say(screen, one_line(f"{label.strip()}: {judgement.verdict}{detail}", 1200), style)
