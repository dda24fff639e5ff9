import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int16[1,1,1] x0) => (float[1,1,1] y1)
   <float16[1] c0 =  {15360}, int16[1] c1 =  {2050}>
{
   y0 = DequantizeLinear <output_dtype: int = 1> (x0, c0, c1)
   y1 = MaxPool <kernel_shape: ints = [1]> (y0)
}
""")
feeds = {'x0': np.array([[[1]]], np.int16)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[-2049.0]]], np.float32)
tolerance = 0.00027
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
