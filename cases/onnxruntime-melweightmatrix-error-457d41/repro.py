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
main (int64 "/model/layers.1/Op_output_0", float16 "/model/layers.3/Op_output_0", int64 "/model/layers.0/Op_output_0", int64 "/model/layers.2/Op_output_0", float16 "/model/layers.4/Op_output_0") => (float16[1,1] "/model/layers.5/Op_output_0") {
   "/model/layers.5/Op_output_0" = MelWeightMatrix <output_datatype: int = 10> ("/model/layers.0/Op_output_0", "/model/layers.1/Op_output_0", "/model/layers.2/Op_output_0", "/model/layers.3/Op_output_0", "/model/layers.4/Op_output_0")
}
""")
feeds = {
    '/model/layers.1/Op_output_0': np.array(1, np.int64),
    '/model/layers.3/Op_output_0': np.array(1.0, np.float16),
    '/model/layers.0/Op_output_0': np.array(1, np.int64),
    '/model/layers.2/Op_output_0': np.array(5, np.int64),
    '/model/layers.4/Op_output_0': np.array(2.0, np.float16),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")
