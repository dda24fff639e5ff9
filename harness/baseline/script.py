"""The files of a case that are for people: its model as text, and a script that shows the failure."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files as package_files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...engine.example import Example
from ...engine.ir.functions import LOCAL_DOMAIN
from ...engine.numerics.tensor import Tensor
from ...oracles.process import DEFAULT_ENVIRONMENT, ENVIRONMENT
from ...oracles.targets import Target
from ..judging.verdicts import PASSED, Judgement, Verdict
from ..judging.workers import threads_for
from ..text import model_text
from . import layout

_SCRIPTS = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True)


def case_files(
    example: Example, target: Target, timeout: float, history: Sequence[bytes] = (), failed: Judgement = PASSED
) -> dict[str, bytes]:
    """All but `case.json`."""
    is_alone = target.adapter and not history
    script = (
        _script(example, target, timeout, failed) if is_alone else _SCRIPTS.get_template("replay.py.jinja").render()
    )
    texts = {"model.txt": model_text(example.proto), "repro.py": script}
    return layout.files(example, history) | {name: text.encode(errors="replace") for name, text in texts.items()}


@cache
def _source(adapter: str) -> str:
    source = _bundled(adapter, set())
    return f"from opdiff.oracles.adapters.{adapter} import *\n" if "\nfrom .." in source else source


def _bundled(adapter: str, held: set[str]) -> str:
    """An adapter's source, with that of each sibling in place of its import."""
    if adapter in held:
        return ""
    held.add(adapter)
    source = (package_files("opdiff.oracles.adapters") / f"{adapter}.py").read_text()
    return re.sub(r"(?m)^from \.(\w+) import .*\n", lambda line: _bundled(line[1], held) + "\n\n", source)


def _ruled_out(example: Example, failed: Judgement) -> dict[tuple[int, str], tuple[tuple[int, ...], str]]:
    """Stored radii leave an element open that has a set of answers, so the script looks for the wrong one."""
    expected = example.values[failed.step].get(failed.output)
    if failed.verdict != Verdict.VALUE or not (isinstance(expected, Tensor) and expected.answers):
        return {}
    actual = failed.answer.outputs[failed.step][list(example.model.graph.outputs).index(failed.output)]
    return {(failed.step, failed.output): (failed.index, repr(actual.item(failed.index)))}


def _script(example: Example, target: Target, timeout: float, failed: Judgement) -> str:
    # Everything that a user or a target chose goes in as a Python literal.
    return _SCRIPTS.get_template("repro.py.jinja").render(
        environment=repr(ENVIRONMENT | {"MALLOC_PERTURB_": DEFAULT_ENVIRONMENT["MALLOC_PERTURB_"]}),
        options=repr(dict(target.options)),
        inline=LOCAL_DOMAIN in example.model.opsets and not target.keeps_functions,
        ruled_out=repr(_ruled_out(example, failed)),
        threads=threads_for(example),
        undefined=example.undefined,
        timeout=timeout * target.patience,
        adapter=_source(target.adapter),
    )
