"""Turns a reduced failure into a case: who is to blame, what the other oracles say, and the files to save."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files as package_files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..engine.example import Example
from ..engine.ir.functions import LOCAL_DOMAIN
from ..engine.ir.graph import bare
from ..engine.numerics.tensor import to_plain
from ..oracles.process import DEFAULT_ENVIRONMENT, ENVIRONMENT
from ..oracles.targets import WITNESSES, Target
from . import layout
from .case import Case, case_name
from .compare import Judgement, Verdict
from .judge import Judge
from .reducer.search import Failure
from .signature import Signature
from .text import model_text, value_text
from .traits import Profile

_LONGEST_DETAIL = 2000
_SCRIPTS = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True)


@dataclass(frozen=True)
class Finding:
    """A case that is not saved yet. It holds its files as bytes, because it may come from another machine."""

    case: Case
    files: dict[str, bytes]
    profile: Profile
    target: str
    """The one that was being run."""


def witnesses_for(target: Target) -> list[str]:
    """A baseline, and the independent oracles."""
    return [name for name in dict.fromkeys([target.baseline_name, *WITNESSES]) if name]


def worst_output(judge: Judge, name: str, example: Example, judgement: Judgement) -> dict[str, Any]:
    outputs = list(example.model.graph.outputs)
    output = judgement.output or outputs[0]
    if example.undefined:
        return {}
    shown = {"output": output, "step": judgement.step}
    shown["expected"] = value_text(to_plain(example.values[judgement.step][output]))
    if judge.target(name).adapter and judgement.output:
        results = judge.answer(name, example).outputs
        if judgement.step < len(results):
            shown["actual"] = value_text(results[judgement.step][outputs.index(output)])
    return shown


def describe(
    judge: Judge, name: str, failure: Failure, signature: Signature, others: Sequence[str], **notes: Any
) -> Finding:
    """`others` are further targets to ask. `notes` are fields of the case."""
    example, target = failure.example, judge.target(name)
    worst = worst_output(judge, name, example, failure.judgement)
    asked = [each for each in dict.fromkeys([*others, *witnesses_for(target)]) if judge.target(each).adapter]
    judge.launch(asked)
    judgements = {name: failure.judgement} | {each: judge.verdict(each, example) for each in asked if each != name}
    wrong_result = failure.judgement.verdict in (Verdict.VALUE, Verdict.SHAPE, Verdict.DTYPE)
    # A user's target may be a wrapper of any runtime, so it never witnesses.
    agreeing = judge.dissenters(example, name) if wrong_result and target.codebase else []
    agreeing = agreeing if any(judge.target(each).codebase == target.codebase for each in agreeing) else []
    blamed = "numpy" if agreeing else name
    case = Case(
        case_name(blamed, signature),
        blamed,
        judge.version(blamed),
        signature,
        list(dict.fromkeys(map(bare, example.model.ops))),
        failure.judgement.detail[:_LONGEST_DETAIL],
        agreeing=agreeing,
        answers={
            each: {"version": judge.version(each), "verdict": said.verdict.value, "detail": said.detail[:300]}
            for each, said in judgements.items()
        },
        worst=worst,
        undefined=example.undefined,
        found=datetime.now(UTC).date().isoformat(),
        **notes,
    )
    return Finding(case, case_files(example, target, judge.timeout), failure.profile, name)


def case_files(example: Example, target: Target, timeout: float) -> dict[str, bytes]:
    texts = {"model.txt": model_text(example.proto), "repro.py": _script(example, target, timeout)}
    return layout.files(example) | {name: text.encode(errors="replace") for name, text in texts.items()}


def _bundled(adapter: str, held: set[str]) -> str:
    """An adapter's source, with that of each sibling in place of its import."""
    if adapter in held:
        return ""
    held.add(adapter)
    source = (package_files("opdiff.oracles.adapters") / f"{adapter}.py").read_text()
    return re.sub(r"(?m)^from \.(\w+) import .*\n", lambda line: _bundled(line[1], held) + "\n\n", source)


def _script(example: Example, target: Target, timeout: float) -> str:
    if not target.adapter:
        return _SCRIPTS.get_template("repro_engine.py.jinja").render()
    source = _bundled(target.adapter, set())
    if "\nfrom .." in source:
        source = f"from opdiff.oracles.adapters.{target.adapter} import *\n"
    # Everything that a user or a target chose goes in as a Python literal.
    return _SCRIPTS.get_template("repro.py.jinja").render(
        environment=repr(ENVIRONMENT | {"MALLOC_PERTURB_": DEFAULT_ENVIRONMENT["MALLOC_PERTURB_"]}),
        options=repr(dict(target.options)),
        inline=LOCAL_DOMAIN in example.model.opsets and not target.keeps_functions,
        undefined=example.undefined,
        timeout=timeout * target.patience,
        adapter=source,
    )
