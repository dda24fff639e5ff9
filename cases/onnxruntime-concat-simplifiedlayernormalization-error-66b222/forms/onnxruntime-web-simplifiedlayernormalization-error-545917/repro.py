"""
Fails with onnxruntime-web 1.31.1. It prints "passed" only on a right result.
"""

import os
import shutil
import subprocess
import sys
import numpy as np
import onnx
import json

FIND = 'require.resolve("onnxruntime-web", {paths: [".", process.argv[1]]})'
if not shutil.which("node") or subprocess.run(["node", "-e", FIND, sys.prefix], capture_output=True).returncode:
    raise ImportError("this needs Node.js, and `npm install onnxruntime-web` here or in this Python's prefix")
RUNNER = """
const ort = require(require.resolve("onnxruntime-web", {paths: [".", process.argv[1]]}));
const [model, feeds] = JSON.parse(require("fs").readFileSync(0));
const bytes = (data) => new Uint8Array(Buffer.from(data, "hex"));
const tensor = (type, data, dims) => new ort.Tensor(type, type == "string" ? data : new (new ort.Tensor(type, type == "float16" ? new (globalThis.Float16Array ?? Uint16Array)() : []).data.constructor)(bytes(data).buffer), dims);
ort.env.wasm.numThreads = 1;
ort.InferenceSession.create(bytes(model), {graphOptimizationLevel: "disabled"})
  .then((session) => session.run(Object.fromEntries(feeds.map(([name, ...rest]) => [name, tensor(...rest)]))))
  .then((ys) => console.log(JSON.stringify(ys, (_, y) => y instanceof ort.Tensor ? [y.type, y.type == "string" ? y.data : Buffer.from(y.data.buffer).toString("hex"), y.dims] : y)))
  .catch((error) => error instanceof WebAssembly.RuntimeError ? (console.error(error), process.abort()) : console.log(JSON.stringify(String(error.message))));
"""


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (float[1,2] x0, float[1] x1) => (float[1,1] y1) {
   y0, y1 = SimplifiedLayerNormalization <axis: int = 0> (x0, x1)
}
""")
feeds = {
    'x0': np.array([[1.0, 1.0]], np.float32),
    'x1': np.array([1.0], np.float32),
}

given = [[k, *(("string", x.ravel().tolist()) if x.dtype == object else (x.dtype.name, x.tobytes().hex())), x.shape] for k, x in feeds.items()]
node = subprocess.run(["node", "-e", RUNNER, sys.prefix], input=json.dumps([model.SerializeToString().hex(), given]).encode(), stdout=subprocess.PIPE)
if node.returncode < 0 or node.returncode == 134:  # Node has aborted, as it does here on a trap.
    os.abort()
node.check_returncode()
results = json.loads(node.stdout)
if isinstance(results, str):
    raise RuntimeError(results)
outputs = [(np.array(data, object) if kind == "string" else np.frombuffer(bytes.fromhex(data), kind)).reshape(dims) for kind, data, dims in (results[y.name] for y in model.graph.output)]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[0.999995]], np.float32), tolerance=np.array([[1.09e-06]], np.float64))
print("passed")
