import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1] y0)
   <float16[2] c0 =  {15360,16384}>
{
   y0 = Resize <coordinate_transformation_mode: string = "tf_crop_and_resize"> (x0, c0, x1)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")
