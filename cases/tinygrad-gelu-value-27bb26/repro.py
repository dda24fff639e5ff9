import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (double[1] x0) => (double[1] y0) {
   y0 = com.microsoft.Gelu (x0)
}
""")
feeds = {'x0': np.array([1.0], np.float64)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
expected = np.array([0.8413447460685429], np.float64)
tolerance = 4.6e-09
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
