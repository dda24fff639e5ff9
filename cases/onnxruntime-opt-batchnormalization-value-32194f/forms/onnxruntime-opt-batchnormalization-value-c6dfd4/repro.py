import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 20],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1, float[1] x2, float16[1] x3) => (float16[1] y1)
   <float16[1] c0 =  {15360}>
{
   y0, y1, y2 = BatchNormalization <training_mode: int = 1> (x0, x1, x2, c0, x3)
}
""")
steps = [
    {
        'x0': np.array([2.0], np.float32),
        'x1': np.array([1.0], np.float32),
        'x2': np.array([1.0], np.float32),
        'x3': np.array([1.0], np.float16),
    },
    {
        'x0': np.array([2.0], np.float32),
        'x1': np.array([1.0], np.float32),
        'x2': np.array([1.0], np.float32),
        'x3': np.array([1.0], np.float16),
    },
]

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
for feeds in steps:
    outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([1.1], np.float16)
tolerance = 0.0054
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
