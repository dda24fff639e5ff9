import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 16],
   producer_name: "opdiff"
>
main (float x0) => (float[1] y4)
   <float[1] c0 =  {1.4142135}, float[1] c1 =  {1}, float[1] c2 =  {0.5}>
{
   y0 = Div (x0, c0)
   y1 = Erf (y0)
   y2 = Add (y1, c1)
   y3 = Mul (y2, x0)
   y4 = Mul (y3, c2)
}
""")
feeds = {'x0': np.array(1.0, np.float32)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")
