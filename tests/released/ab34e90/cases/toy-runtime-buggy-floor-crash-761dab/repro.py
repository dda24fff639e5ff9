import importlib
import os
import sys
import numpy as np
import onnx

sys.path[:0] = [os.path.join(each, '') for each in (".", '/project')]
target = importlib.import_module('toy_runtime').buggy

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0) {
   y0 = Floor (x0)
}
""")
feeds = {'x0': np.array([1.0], np.float32)}

outputs = target.prepare(model, "CPU").run([*feeds.values()]) if hasattr(target, "prepare") else target(model, feeds)
print("passed")
