"""What the owner of a model can change today when a target gets it wrong, each with the code that does it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import onnx
import onnx.inliner
import onnx.version_converter

from .targets import Target

_USUAL_OPSETS = (17, 21, 13)
_SESSION = """import onnxruntime as ort

options = ort.SessionOptions()
{setting}
session = ort.InferenceSession({path!r}, options)"""
_EDIT = """import onnx{imports}

model = onnx.load({path!r})
{edit}
onnx.save(model, "cured.onnx")"""
_FIXED_DIMS = """shapes = {shapes!r}
for value in model.graph.input:
    for dim, length in zip(value.type.tensor_type.shape.dim, shapes.get(value.name, ())):
        dim.dim_value = length
del model.graph.value_info[:]
for value in model.graph.output:
    for dim in value.type.tensor_type.shape.dim:
        dim.ClearField("dim_param")"""
_WITHOUT_PASSES = {
    "onnxruntime_": """import onnxruntime as ort

session = ort.InferenceSession({path!r}, disabled_optimizers={passes!r})""",
    "onnxslim_": """import onnx
import onnxslim

skipped = {passes!r}
switches = dict(skip_optimizations=skipped, skip_fusion_patterns=skipped, no_shape_infer="shape_infer" in skipped)
model = onnxslim.slim(onnx.load({path!r}), **switches)""",
    "onnxsim_": """import onnx
import onnxsim

skipped, steps = {passes!r}, ["constant_folding", "shape_inference"]
switches = {{"skip_" + step: step in skipped for step in steps}}
switches["skipped_optimizers"] = [name for name in skipped if name not in steps]
model, _ = onnxsim.simplify(onnx.load({path!r}), **switches)""",
}
_SWITCHES = ("session.disable_prepacking", "session.x64quantprecision")
_LEVELS = ("ORT_ENABLE_EXTENDED", "ORT_ENABLE_BASIC", "ORT_DISABLE_ALL")


class Workaround(NamedTuple):
    summary: str
    code: str
    target: str
    """The target that tries it."""
    without: Sequence[str] = ()
    model: onnx.ModelProto | None = None
    """What the target gets in place of the user's model."""


def workarounds(
    target: Target, model: onnx.ModelProto, path: str, shapes: Mapping[str, Sequence[int]], passes: Sequence[str]
) -> Iterator[Workaround]:
    """Yields those worth a try, the mildest first. `shapes` are the inputs', and `passes` those that are to blame."""
    if passes and target.adapter in _WITHOUT_PASSES:
        code = _WITHOUT_PASSES[target.adapter].format(path=path, passes=list(passes))
        yield Workaround(f"without {', '.join(passes)}", code, target.name, passes)
    if target.adapter == "onnxruntime_":
        yield from _sessions(target, path)
    for summary, imports, code, edit in _edits(model, shapes):
        try:
            edited = edit(onnx.load_from_string(model.SerializeToString()))
        # onnx's tools refuse a model with whatever exception their C++ code ends in.
        except Exception:
            continue
        yield Workaround(summary, _EDIT.format(imports=imports, path=path, edit=code), target.name, model=edited)


def _sessions(target: Target, path: str) -> Iterator[Workaround]:
    def tried(name: str, value: str, setting: str) -> Workaround:
        options = {key: text for key, text in target.options.items() if key != "optimize"} | {name: value}
        listed = ",".join(f"{key}={text}" for key, text in options.items())
        configured = f"{target.plain_product}[{listed}]" + (f"@{target.python}" if target.python else "")
        code = _SESSION.format(setting=setting, path=path)
        return Workaround(f"with {name.removeprefix('config.')} set to {value}", code, configured)

    level = "options.graph_optimization_level = ort.GraphOptimizationLevel."
    off = "" if target.options.get("optimize") else f"{level}ORT_DISABLE_ALL\n"
    for key in _SWITCHES:
        yield tried(f"config.{key}", "1", f'{off}options.add_session_config_entry("{key}", "1")')
    for name in _LEVELS if target.options.get("optimize") else ("ORT_ENABLE_ALL",):
        yield tried("graph_optimization_level", name, level + name)


_Edit = tuple[str, str, str, Callable[[onnx.ModelProto], onnx.ModelProto]]


def _edits(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> Iterator[_Edit]:
    """Yields a summary, the further imports, the code, and the function that does the same."""
    dynamic = {
        value.name: list(shapes[value.name])
        for value in model.graph.input
        if value.name in shapes and not all(dim.HasField("dim_value") for dim in value.type.tensor_type.shape.dim)
    }
    if dynamic:
        yield "with fixed input dims", "", _FIXED_DIMS.format(shapes=dynamic), lambda each: _fixed(each, dynamic)
    if model.functions:
        code = "model = onnx.inliner.inline_local_functions(model)"
        yield "with its local functions inlined", ".inliner", code, onnx.inliner.inline_local_functions
    own = {each.version for each in model.opset_import if each.domain in ("", "ai.onnx")}
    for opset in (each for each in _USUAL_OPSETS if each not in own):

        def converted(each: onnx.ModelProto, opset: int = opset) -> onnx.ModelProto:
            return onnx.version_converter.convert_version(each, opset)

        code = f"model = onnx.version_converter.convert_version(model, {opset})"
        yield f"in opset {opset}", ".version_converter", code, converted


def _fixed(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    for value in model.graph.input:
        for dim, length in zip(value.type.tensor_type.shape.dim, shapes.get(value.name, ())):
            dim.dim_value = length
    del model.graph.value_info[:]
    for value in model.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            dim.ClearField("dim_param")
    return model
