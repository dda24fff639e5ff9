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
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0) {
   y0 = Neg (x0)
}
""")
feeds = {'x0': np.array([1.0], np.float32)}

outputs = target.prepare(model, "CPU").run([*feeds.values()]) if hasattr(target, "prepare") else target(model, feeds)
actual = np.asarray(outputs[0])
expected = np.array([-1.0], np.float32)
right = np.isclose(actual.astype(float), expected.astype(float), 0, 0, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
