import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[1,8,2,1] x0) => (float[1,8,2,1] y0) {
   y0 = MaxPool <auto_pad: string = "SAME_UPPER", dilations: ints = [2, 1], kernel_shape: ints = [3, 1]> (x0)
}
""")
feeds = {'x0': np.full((1, 8, 2, 1), 1.0, np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")
