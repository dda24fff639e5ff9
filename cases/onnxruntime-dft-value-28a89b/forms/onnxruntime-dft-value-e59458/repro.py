import ctypes
import os
from pathlib import Path
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

case = Path(__file__).parent
model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26],
   producer_name: "opdiff"
>
main (float[1924,1] x0) => (float[1924,2] y0) {
   y0 = DFT (x0)
}
""")
feeds = {'x0': onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/input_0.pb").read_bytes()))}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 4
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/output_0.pb").read_bytes()))
tolerance = onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/radius_0.pb").read_bytes()))
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
