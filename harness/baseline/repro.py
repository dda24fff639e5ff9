"""The files of a case that are for people: its model as text, and a short script that shows the failure."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...engine.example import Example
from ...engine.ir.dtypes import NAMES, STRING, to_code
from ...engine.ir.graph import OptionalType, SequenceType
from ...engine.ir.printing import model_text, parsed_back
from ...engine.numerics.tensor import Plain
from ...oracles.adapters.limits import is_numpys
from ...oracles.emulation import cpu_of
from ...oracles.literals import TooLarge, dtype_source, literal, long_string
from ...oracles.process import OUT_OF_MEMORY
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import threads_for
from . import layout
from .assertions import assertions

SCRIPT_FILE = "repro.py"
_SCRIPTS = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
# Everything that a user or a target chose goes in as a Python literal.
_SCRIPTS.filters.update(repr=repr, literal=literal, dtype=dtype_source, code=to_code, long_string=long_string)
_IMPORTS = {
    **{f"{name}.": f"import {name}" for name in ("contextlib", "ctypes", "faulthandler", "importlib", "operator")},
    **{f"{name}.": f"import {name}" for name in ("os", "platform", "runpy", "shutil", "subprocess", "sys", "tempfile")},
    "Path(": "from pathlib import Path",
    "ml_dtypes.": "import ml_dtypes",
    "np.": "import numpy as np",
    "onnx.": "import onnx",
}
_RUNS_OF_A_FLAKE = 50
_CONTAINERS: dict[type, tuple[str, str]] = {SequenceType: ("list", "Sequence"), OptionalType: ("optional", "Optional")}


def case_files(example: Example, history: Sequence[bytes] = (), script: str = "") -> dict[str, bytes | Path]:
    """Returns all files but `case.json`. Without a script of its own, a case gets one that has opdiff replay it."""
    script = script or _SCRIPTS.get_template("replay.py.jinja").render() + "\n"
    texts = {"model.txt": model_text(example.proto), SCRIPT_FILE: script}
    return layout.files(example, history) | {name: text.encode(errors="replace") for name, text in texts.items()}


def as_text(serialized: bytes) -> tuple[str, onnx.ModelProto | None]:
    """Returns a model's brief text, and what that parses to if it is the whole model."""
    model = onnx.load_from_string(serialized)
    text = model_text(model, brief=True)
    return text, parsed_back(text, model)


def _value(plain: Plain, path: str, declared: object, item: str = "") -> str:
    """Returns a literal, or else the code that reads the value from the case's folder."""
    try:
        return literal(plain)
    except TooLarge:
        kind, proto = _CONTAINERS.get(type(declared), ("array", "Tensor"))
        return f'onnx.numpy_helper.to_{kind}(onnx.{proto}Proto.FromString((case / "{path}.pb").read_bytes())){item}'


def _assertions(failure: Observation, step: int) -> Iterator[str]:
    """Yields the checks of every output of a step, so that a script does not pass on another wrong result."""
    example, given = failure.example, failure.answer.outputs[step : step + 1]
    for at, (name, declared) in enumerate(example.model.graph.outputs.items()):

        def source(kind: str, plain: Plain, item: str, at: int = at, declared: object = declared) -> str:
            return _value(plain, f"test_data_set_{step}/{kind}_{at}", declared, item)

        actual = given[0][at] if given and given[0][at:] else None
        yield from assertions(f"outputs[{at}]", example.values[step][name], actual, source)


def standalone_script(runner: Runner, failure: Observation, *, is_flaky: bool, needs_bytes: bool, source: str) -> str:
    """Returns repro.py. With `needs_bytes` it loads model.onnx. `source` is the model in plain torch, if any."""
    workers, example, failed = runner.workers, failure.example, failure.judgement
    target = workers.target(failure.target)
    graph, (text, parsed) = example.model.graph, as_text(example.serialized)
    steps = [
        {
            name: _value(feed, f"test_data_set_{step}/input_{at}", graph.inputs[name])
            for at, (name, feed) in enumerate(feeds.items())
        }
        for step, feeds in enumerate(example.steps[: None if failed.verdict.is_fatal else failed.step + 1])
    ]
    text = text if parsed and not needs_bytes else ""
    checks = [] if example.undefined or target.infers else list(_assertions(failure, len(steps) - 1))
    types = " ".join(map(str, [*graph.inputs.values(), *graph.outputs.values()]))
    can_tell = failed.verdict != Verdict.TIMEOUT
    variant = can_tell and runner.call(failure.target, "variant", example, failed.step)
    body = _SCRIPTS.get_template("repro.py.jinja").render(
        target=target,
        options={**target.options, **(variant or {})},
        text=text,
        reads_files=not (text or source) or "(case / " in str([steps, checks]),
        source=source,
        steps=steps,
        graph=graph,
        inlines=example.serialized != example.proto.SerializeToString(),
        exotic=[name for dtype, name in NAMES.items() if not is_numpys(dtype) and re.search(rf"\b{name}\b", types)],
        has_strings=NAMES[STRING] in types,
        verdict=failed.verdict,
        assertions=checks,
        values=example.values[len(steps) - 1],
        version=workers.version(failure.target),
        cpu=cpu_of(failure.target),
        undefined=example.undefined,
        runs=_RUNS_OF_A_FLAKE if is_flaky else 1,
        threads=threads_for(example),
        timeout=workers.full_timeout(failure.target),
        memory=workers.memory if failure.answer.ending == OUT_OF_MEMORY else 0,
    )
    return _with_imports(body)


def _with_imports(script: str) -> str:
    """Adds the imports that a script needs below its docstring, in one block with the runtime's."""
    docstring, body = script.strip().split('\n"""\n', 1)
    lines = [line for use, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){re.escape(use)}", body)]
    gap = "\n" if body.lstrip().startswith(("import ", "from ")) else "\n\n"
    code = re.sub(r"\n{3,}(?!def |class )", "\n\n", "\n".join(lines) + gap + body.strip())
    return f'{docstring}\n"""\n\n{code}\n'
