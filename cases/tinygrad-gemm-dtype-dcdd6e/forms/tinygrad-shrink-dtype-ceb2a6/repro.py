import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 5,
   opset_import: ["" : 10],
   producer_name: "opdiff"
>
main (int64[1] x0) => (int64[1] y0) {
   y0 = Shrink (x0)
}
""")
feeds = {'x0': np.array([1], np.int64)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
assert actual.dtype == np.int64, f"the dtype is {actual.dtype}"
print("passed")
