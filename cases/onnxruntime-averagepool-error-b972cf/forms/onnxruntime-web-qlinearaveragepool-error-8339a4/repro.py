import os
import subprocess
import sys
import numpy as np
import onnx
import json

# It needs Node.js, and `npm install onnxruntime-web` here or in this Python's prefix.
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

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,0,0] x0, float x1, int8 x2, float x3) => (int8[1,0,0] y0) {
   y0 = com.microsoft.QLinearAveragePool <auto_pad: string = "SAME_LOWER", kernel_shape: ints = [1]> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.zeros((1, 0, 0), np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1, np.int8),
    'x3': np.array(1.0, np.float32),
}

given = [[k, *(("string", x.ravel().tolist()) if x.dtype == object else (x.dtype.name, x.tobytes().hex())), x.shape] for k, x in feeds.items()]
node = subprocess.run(["node", "-e", RUNNER, sys.prefix], input=json.dumps([model.SerializeToString().hex(), given]).encode(), stdout=subprocess.PIPE)
results = json.loads(node.stdout) if node.returncode == 0 else os.abort()
if isinstance(results, str):
    raise RuntimeError(results)
outputs = [(np.array(data, object) if kind == "string" else np.frombuffer(bytes.fromhex(data), kind)).reshape(dims) for kind, data, dims in (results[y.name] for y in model.graph.output)]
print("passed")
