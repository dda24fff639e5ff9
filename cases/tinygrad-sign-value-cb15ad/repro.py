import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0) {
   y0 = Sign (x0)
}
""")
feeds = {'x0': np.array([np.nan], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
assert str(actual[(0,)]) != '1.0', '1.0 should be nan or 0'
print("passed")
