import os
import numpy as np
import onnx
import onnx.version_converter

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 21],
   producer_name: "opdiff"
>
main (float[1,2] x0) => (float[1,2] y0) {
   y0 = LogSoftmax <axis: int = 0> (x0)
}
""")
feeds = {'x0': np.array([[1.0, 1.0]], np.float32)}

model = onnx.version_converter.convert_version(model, 12)
model.ir_version = max(model.ir_version, onnx.helper.find_min_ir_version_for(model.opset_import, True))
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[0.0, 0.0]], np.float32)
tolerance = 2.4e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
