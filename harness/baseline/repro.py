"""The files of a case that are for people: its model as text, and a short script that shows the failure."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...engine.example import Example
from ...engine.ir.dtypes import NAMES, STRING, Array, to_code
from ...engine.ir.graph import OptionalType, SequenceType
from ...engine.numerics.samples import Sampled
from ...engine.numerics.tensor import Maps, Maybe, Plain, Tensor, TensorSequence
from ...oracles.process import OUT_OF_MEMORY
from ..judging.compare import compare
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import threads_for
from ..printing import model_text, parsed_back
from . import layout
from .literals import TooLarge, dtype_source, literal, long_string
from .releases import release_order

SCRIPT_FILE = "repro.py"
_SCRIPTS = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
# Everything that a user or a target chose goes in as a Python literal.
_SCRIPTS.filters.update(repr=repr, literal=literal, dtype=dtype_source, code=to_code, long_string=long_string)
_IMPORTS = {
    **{f"{name}.": f"import {name}" for name in ("contextlib", "ctypes", "faulthandler", "importlib", "operator")},
    **{f"{name}.": f"import {name}" for name in ("os", "resource", "runpy", "shutil", "subprocess", "sys", "tempfile")},
    "Path(": "from pathlib import Path",
    "ml_dtypes.": "import ml_dtypes",
    "np.": "import numpy as np",
    "onnx.": "import onnx",
}
_RUNS_OF_A_FLAKE = 50


def case_files(example: Example, history: Sequence[bytes] = (), script: str = "") -> dict[str, bytes | Path]:
    """All but `case.json`. Without a script of its own, a case gets one that has opdiff replay it."""
    script = script or _SCRIPTS.get_template("replay.py.jinja").render() + "\n"
    texts = {"model.txt": model_text(example.proto), SCRIPT_FILE: script}
    return layout.files(example, history) | {name: text.encode(errors="replace") for name, text in texts.items()}


def as_text(serialized: bytes) -> tuple[str, onnx.ModelProto | None]:
    """A model's brief text, and what that parses to if it is the whole model."""
    model = onnx.load_from_string(serialized)
    text = model_text(model, brief=True)
    return text, parsed_back(text, model)


def _value(plain: Plain, path: str, declared: object) -> str:
    """A literal, or else what reads it from the case's folder."""
    try:
        return literal(plain)
    except TooLarge:
        kinds: dict[type, tuple[str, str]] = {
            SequenceType: ("list", "Sequence"),
            OptionalType: ("optional", "Optional"),
        }
        plain_kind, proto = kinds.get(type(declared), ("array", "Tensor"))
        return f'onnx.numpy_helper.to_{plain_kind}(onnx.{proto}Proto.FromString((case / "{path}.pb").read_bytes()))'


def _check(failure: Observation) -> dict[str, Any]:
    """What the template needs to show that the failing output is wrong."""
    example, failed = failure.example, failure.judgement
    graph = example.model.graph
    if not failed.output:
        return {"count": len(graph.outputs)} if failed.verdict.is_wrong_result else {}
    at, declared = list(graph.outputs).index(failed.output), graph.outputs[failed.output]
    whole = example.values[failed.step][failed.output]
    expected, actual = whole.item if isinstance(whole, Maybe) else whole, failure.answer.outputs[failed.step][at]
    place, item = f"outputs[{at}]", ""
    if expected is None:
        return {"place": place, "length": None}
    if isinstance(expected, TensorSequence):
        if not isinstance(actual, list) or len(actual) != len(expected.items):
            return {"place": place, "length": len(expected.items)}
        number = [compare(*pair).verdict for pair in zip(expected.items, actual)].index(failed.verdict)
        expected, actual, item = expected.items[number], actual[number], f"[{number}]"
    if isinstance(expected, Maps):
        if failed.verdict != Verdict.VALUE:
            return {"place": place, "keys": expected.keys.tolist(), "length": expected.values.shape[0]}
        keys = expected.keys.tolist()
        place, expected = f"[[row[key] for key in {keys!r}] for row in {place}]", expected.values
        actual = np.array([[row[key] for key in keys] for row in actual], expected.dtype)
    assert isinstance(expected, Tensor)
    check: dict[str, Any] = {"place": place + item, "tensor": expected}
    if failed.verdict != Verdict.VALUE:
        return check
    if isinstance(expected.answers, Sampled) and (miscounted := expected.answers.miscounted(actual)):
        return check | {"tally": miscounted[0]}
    if expected.answers and (stray := expected.answers.stray(actual)):
        return check | {"index": stray[0], "allowed": stray[1], "wrong": str(actual[stray[0]])}

    def stored(kind: str, plain: Plain) -> str:
        source = _value(plain, f"test_data_set_{failed.step}/{kind}_{at}", declared)
        return source + item if source.startswith("onnx.") else source

    radius = layout.radii(expected)
    tolerance = _one_tolerance(expected, radius, actual) or stored("radius", radius)
    return check | {
        "expected": stored("output", expected.plain()),
        "radius": tolerance if np.any(radius) else "",
        "has_open": not np.isfinite(radius).all(),
    }


def _one_tolerance(expected: Tensor, radius: Array, actual: Array) -> str:
    """The largest radius, rounded up, if the failure shows against that too."""
    text = f"{1.1 * np.max(radius, initial=0):.2g}"
    loose = Tensor(expected.plain(), expected.dtype, np.full(expected.shape, float(text)))
    return text if np.isfinite(radius).all() and compare(loose, actual).verdict == Verdict.VALUE else ""


def standalone_script(runner: Runner, failure: Observation, *, is_flaky: bool, needs_bytes: bool, source: str) -> str:
    """With `needs_bytes` it loads model.onnx. `source` is the model in plain torch, for a target that runs that."""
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
    text, check = text if parsed and not needs_bytes else "", _check(failure)
    types = " ".join(map(str, [*graph.inputs.values(), *graph.outputs.values()]))
    variant = (
        None if failed.verdict == Verdict.TIMEOUT else runner.call(failure.target, "variant", example, failed.step)
    )
    body = _SCRIPTS.get_template("repro.py.jinja").render(
        target=target,
        options={**target.options, **(variant or {})},
        text=text,
        reads_files=not (text or source) or "(case / " in str([steps, check]),
        source=source,
        steps=steps,
        graph=graph,
        inlines=example.serialized != example.proto.SerializeToString(),
        exotic=[
            name
            for dtype, name in NAMES.items()
            if dtype.type.__module__ != "numpy" and re.search(rf"\b{name}\b", types)
        ],
        has_strings=NAMES[STRING] in types,
        verdict=failed.verdict,
        release=release_order(workers.version(failure.target)),
        check=check,
        undefined=example.undefined,
        runs=_RUNS_OF_A_FLAKE if is_flaky else 1,
        threads=threads_for(example),
        timeout=workers.full_timeout(failure.target),
        memory=workers.memory if failure.answer.ending == OUT_OF_MEMORY else 0,
    )
    return _with_imports(body)


def _with_imports(body: str) -> str:
    """Those that it needs, in one block with the runtime's."""
    lines = [line for use, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){re.escape(use)}", body)]
    gap = "\n" if body.lstrip().startswith(("import ", "from ")) else "\n\n"
    return re.sub(r"\n{3,}(?!def |class )", "\n\n", "\n".join(lines) + gap + body.strip()) + "\n"
