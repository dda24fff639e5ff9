import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1,1] y5)
   <float[1] c0 =  {2}, int64[1] c1 =  {-1}, float[1,1] c2 =  {1}>
{
   y0 = Pow (x0, c0)
   y1 = ReduceMean (y0, c1)
   y2 = Add (y1, c2)
   y3 = Sqrt (y2)
   y4 = Div (x0, y3)
   y5 = Mul (y4, x1)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (1, 1), f"the shape is {actual.shape}"
print("passed")
