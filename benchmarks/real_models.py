"""`opdiff check` and `opdiff diff` on five public models: time, memory, and planted faults. It needs onnxslim.

python benchmarks/real_models.py FOLDER [--model NAME] [--part clean|planted|diff]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import psutil
from onnx import helper, numpy_helper
from public_models import MODELS, fetched

from opdiff.harness.models.loading import open_model
from opdiff.harness.models.random_inputs import RandomInputs

PRODUCTS = ("MatMul", "Gemm", "Conv", "MatMulInteger")


def faulty(model: onnx.ModelProto, feeds: dict[str, Any]) -> list[Any]:
    """onnxruntime, but one value is 5% off in a model that has enough nodes."""
    name, least = json.loads(os.environ["FAULT"])
    for at, node in enumerate(model.graph.node if len(model.graph.node) >= least else ()):
        if name in node.output:
            node.output[0] = "right"
            model.graph.initializer.append(numpy_helper.from_array(np.float32(1.05), "factor"))
            model.graph.node.insert(at + 1, helper.make_node("Mul", ["right", "factor"], [name]))
            break
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def opdiff(*arguments: object, **variables: str) -> tuple[int, str, float, float]:
    """Its status and text, its seconds, and the most that its own process held, without mapped files, in MB."""
    command = [sys.executable, "-m", "opdiff.harness", *map(str, arguments)]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start, most = time.monotonic(), 0
        environment = os.environ | variables | {"PYTHONPATH": paths}
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            memory = process.memory_info()
            most = max(most, memory.rss - memory.shared)
            time.sleep(0.02)
        log.seek(0)
        return process.returncode, log.read(), time.monotonic() - start, most / 1e6


def bare_seconds(path: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        feeds = RandomInputs(open_model(path, Path(scratch)).model, {}, {}).first()
    start = time.monotonic()
    ort.InferenceSession(path).run(None, feeds)
    return time.monotonic() - start


def clean(path: Path) -> None:
    status, text, seconds, memory = opdiff("check", path, "--target", "onnxruntime-opt")
    size = path.stat().st_size / 1e6
    print(f"  check: status {status}, {seconds:.1f} s, {seconds / bare_seconds(path):.0f} loads and runs,", end=" ")
    print(f"{memory:.0f} MB, {memory / size:.1f} times its size of {size:.0f} MB\n    {text.splitlines()[-1]}")


def middle(nodes: list[onnx.NodeProto]) -> onnx.NodeProto:
    return nodes[len(nodes) // 2]


def planted(path: Path) -> None:
    nodes = onnx.load(path).graph.node
    name = middle([node for node in nodes if node.op_type in PRODUCTS[:3]]).output[0]
    for label, least in (("one node", 1), ("the whole model", len(nodes))):
        arguments = ("check", path, "--target", "real_models:faulty", "--reduce-time", "2s")
        status, text, seconds, _ = opdiff(*arguments, FAULT=json.dumps([name, least]))
        said = next((line for line in text.splitlines() if "first goes wrong" in line), text.splitlines()[-1])
        print(f"  {name} 5% off in {label}: status {status}, {seconds:.0f} s\n    {said[:220]}")


def differences(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        slim, off = Path(folder, "slim.onnx"), Path(folder, "off.onnx")
        subprocess.run([sys.executable, "-m", "onnxslim", path, slim], check=True, capture_output=True)
        status, text, seconds, _ = opdiff("diff", path, slim)
        print(f"  diff with its onnxslim copy: status {status}, {seconds:.0f} s\n    {text.splitlines()[-1]}")
        model = onnx.load(slim)
        weights = {each.name: each for each in model.graph.initializer}
        node = middle([node for node in model.graph.node if node.op_type in PRODUCTS and node.input[1] in weights])
        array = numpy_helper.to_array(weights[node.input[1]])
        changed = array * 1.01 if array.dtype.kind == "f" else np.clip(np.rint(array * 1.01), -127, 255)
        weights[node.input[1]].CopyFrom(numpy_helper.from_array(changed.astype(array.dtype), node.input[1]))
        onnx.save(model, off)
        status, text, seconds, _ = opdiff("diff", path, off)
        said = next((line for line in text.splitlines() if line.startswith("They part")), "")
        is_named = repr(node.name or node.output[0]) in said
        print(f"  and with one weight 1% off: status {status}, {seconds:.0f} s, its node named: {is_named}\n    {said}")


if __name__ == "__main__":
    parts = {"clean": clean, "planted": planted, "diff": differences}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--part", action="append", choices=parts)
    chosen = parser.parse_args()
    for each in chosen.model or MODELS:
        print(each, flush=True)
        for part in chosen.part or parts:
            parts[part](fetched(chosen.folder.resolve(), each))
            sys.stdout.flush()
