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
main (float[1,1] x0) => (float[1,1] y1, float[1,1] y2)
   <float[1,1] c0 =  {1}, float[1] c1 =  {1}, float[1] c2 =  {1}, float[1] c3 =  {1}, float[1] c4 =  {1}>
{
   y0 = MatMul (x0, c0)
   y1 = Transpose <perm: ints = [0, 1]> (y0)
   y2 = BatchNormalization (y1, c1, c2, c3, c4)
}
""")
feeds = {'x0': np.array([[1.0]], np.float32)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")
