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
main (float16[1,1,1] x0) => (float16[1,1] y1)
   <float16[1] c0 =  {15360}>
{
   y0 = Transpose <perm: ints = [1, 0, 2]> (x0)
   y1 = MatMul (y0, c0)
}
""")
feeds = {'x0': np.array([[[1.0]]], np.float16)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")
