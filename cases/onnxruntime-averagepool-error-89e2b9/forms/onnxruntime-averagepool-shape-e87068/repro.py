import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (float[1,1,1] x0) => (float[1,1,1] y0) {
   y0 = AveragePool <auto_pad: string = "SAME_UPPER", dilations: ints = [2], kernel_shape: ints = [2]> (x0)
}
""")
feeds = {'x0': np.array([[[1.0]]], np.float32)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (1, 1, 1), f"the shape is {actual.shape}"
print("passed")
