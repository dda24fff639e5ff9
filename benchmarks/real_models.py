"""`opdiff check` and `opdiff diff` on public models: verdicts, CPU time, planted faults, and the nodes to keep.

python benchmarks/real_models.py FOLDER [--model NAME]... [--part clean|planted|planted-deep|diff|keep]...
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime as ort
import psutil
from onnx import helper, numpy_helper
from public_models import MODELS, fetched

from opdiff.generators.model_inputs import RandomInputs
from opdiff.harness.models.loading import open_model

PRODUCTS = ("MatMul", "Gemm", "Conv", "MatMulInteger")


def _session(model: bytes | Path, *, optimize: bool) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model, options)


def faulty(model: onnx.ModelProto, feeds: dict[str, Any]) -> list[Any]:
    """onnxruntime with its optimizer, but one value is 5% off in a model that has enough nodes."""
    name, least = json.loads(os.environ["FAULT"])
    for at, node in enumerate(model.graph.node if len(model.graph.node) >= least else ()):
        if name in node.output:
            node.output[0] = "right"
            model.graph.initializer.append(numpy_helper.from_array(np.float32(1.05), "factor"))
            model.graph.node.insert(at + 1, helper.make_node("Mul", ["right", "factor"], [name]))
            break
    return _session(model.SerializeToString(), optimize=True).run(None, feeds)


class Run(NamedTuple):
    status: int
    text: str
    seconds: float
    """Of CPU time, in opdiff and in its workers."""
    data: dict[str, Any]
    """Its report.json or diff.json."""

    def line(self, words: str) -> str:
        return next((line for line in self.text.splitlines() if words in line), self.text.splitlines()[-1])[:240]


def opdiff(*arguments: object, **variables: str) -> Run:
    command = [sys.executable, "-m", "opdiff.harness", *map(str, arguments), "--out", "out"]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start, workers = _children_seconds(), dict[int, float]()
        environment = os.environ | variables | {"PYTHONPATH": paths}
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            # The process that runs models is killed with its parent, so its time is never added to anyone's.
            with suppress(psutil.Error):
                for each in (leaf for child in process.children() for leaf in child.children()):
                    workers[each.pid] = sum(each.cpu_times()[:2])
            time.sleep(0.25)
        log.seek(0)
        data = next((json.loads(path.read_text()) for path in Path(folder, "out").glob("*.json")), {})
        return Run(process.returncode, log.read(), _children_seconds() - start + sum(workers.values()), data)


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _given(path: Path, flag: str, kind: str) -> list[object]:
    file = path.with_suffix(f".{kind}.npz")
    return [flag, file] if file.exists() else []


def _feeds(path: Path) -> dict[str, Any]:
    if (file := path.with_suffix(".inputs.npz")).exists():
        return dict(np.load(file))
    with tempfile.TemporaryDirectory() as scratch:
        return RandomInputs(open_model(path, Path(scratch)).model, {}, {}).first()


def clean(path: Path) -> None:
    given = [*_given(path, "--input", "inputs"), *_given(path, "--expect", "outputs")]
    run, feeds = opdiff("check", path, "--target", "onnxruntime-opt", *given), _feeds(path)
    start = time.process_time()
    _session(path, optimize=True).run(None, feeds)
    ratio, outputs = run.seconds / (time.process_time() - start), run.data["outputs"]
    worst = max(outputs, key=lambda each: each["error"] or 0)
    print(f"  check: status {run.status}, {path.stat().st_size / 1e6:.0f} MB, {run.seconds:.1f} s, {ratio:.0f} loads")
    print(f"    against {worst['against']}: off by {worst['error']}, bound {worst['bound']}")
    print(f"    {run.line(' judged in ')}")


def middle(nodes: list[onnx.NodeProto]) -> onnx.NodeProto:
    return nodes[len(nodes) // 2]


def _planted(path: Path, least: int) -> None:
    node = middle([node for node in onnx.load(path).graph.node if node.op_type in PRODUCTS[:3]])
    arguments = ("check", path, "--target", "real_models:faulty", "--reduce-time", "1s")
    run = opdiff(*arguments, *_given(path, "--input", "inputs"), FAULT=json.dumps([node.output[0], least]))
    said = run.line("first goes wrong")
    is_named = repr(node.name or node.output[0]) in said
    print(f"  5% off from {least} nodes on: status {run.status}, {run.seconds:.0f} s, named: {is_named}\n    {said}")


def differences(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        slim, off = Path(folder, "slim.onnx"), Path(folder, "off.onnx")
        subprocess.run([sys.executable, "-m", "onnxslim", path, slim], check=True, capture_output=True)
        run = opdiff("diff", path, slim)
        print(f"  diff with its onnxslim copy: status {run.status}, {run.seconds:.0f} s\n    {run.line('The models')}")
        model = onnx.load(slim)
        weights = {each.name: each for each in model.graph.initializer}
        node = middle([node for node in model.graph.node if node.op_type in PRODUCTS and node.input[1] in weights])
        array = numpy_helper.to_array(weights[node.input[1]])
        changed = array * 1.01 if array.dtype.kind == "f" else np.clip(np.rint(array * 1.01), -127, 255)
        weights[node.input[1]].CopyFrom(numpy_helper.from_array(changed.astype(array.dtype), node.input[1]))
        onnx.save(model, off)
        run = opdiff("diff", path, off)
        is_named = repr(node.name or node.output[0]) in run.line("They part")
        print(f"  and with one weight 1% off: status {run.status}, {run.seconds:.0f} s, its node named: {is_named}")


def _halved(path: Path, copy: Path, keep: list[str]) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(path))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, node_block_list=keep)
    model.save_model_to_file(str(copy))


def _quantized(path: Path, copy: Path, keep: list[str]) -> None:
    """With onnxruntime's defaults, calibrated on the inputs that are then compared."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        samples = iter([_feeds(path)])

        def get_next(self) -> dict[str, Any] | None:
            return next(self.samples, None)

    quantization.quantize_static(path, copy, Reader(), nodes_to_exclude=keep)


CONVERTERS = {"t5-encoder": _halved, "minilm": _quantized}


def keep(path: Path) -> None:
    if not (convert := CONVERTERS.get(path.stem)):
        return
    with tempfile.TemporaryDirectory() as folder:
        copy, inputs, kept = Path(folder, "copy.onnx"), Path(folder, "inputs.npz"), list[str]()
        np.savez(inputs, **_feeds(path))
        for _ in range(2):
            convert(path, copy, kept)
            run = opdiff("diff", path, copy, "--input", inputs, "--rtol", 0.01)
            gap = max(float(each["relative_gap"]) for each in run.data["outputs"])
            print(f"  with {len(kept)} nodes kept: status {run.status}, off by {gap:.2g}, {run.seconds:.0f} s")
            if kept := run.data["keep"]:
                print(f"    {run.line('They part')}\n    {run.line('left as they are')}")


PARTS: dict[str, Callable[[Path], None]] = {
    "clean": clean,
    "planted": lambda path: _planted(path, 1),
    "planted-deep": lambda path: _planted(path, 150),
    "diff": differences,
    "keep": keep,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--part", action="append", choices=PARTS)
    chosen = parser.parse_args()
    for each in chosen.model or MODELS:
        print(each, flush=True)
        for part in chosen.part or PARTS:
            PARTS[part](fetched(chosen.folder.resolve(), each))
            sys.stdout.flush()
