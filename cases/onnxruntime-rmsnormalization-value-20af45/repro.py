import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23],
   producer_name: "opdiff"
>
main (float[32] x0, float[32] x1) => (float[32] y0) {
   y0 = RMSNormalization <epsilon: float = 0.01, stash_type: int = 11> (x0, x1)
}
""")
feeds = {
    'x0': np.array([0.79213303, 0.25227746, 0.584852, 0.85023874, 0.49820864, 0.44919983, 0.76449007, 0.25435436, 0.16595696, 0.0029586009, 0.66200614, 0.8656764, 0.035857163, 0.21854481, 0.56061566, 0.10849489, 0.664987, 0.092610784, 0.07207012, 0.871156, 0.6532877, 0.8388659, 0.9962324, 0.74598664, 0.69849265, 0.5164823, 0.8600032, 0.5416596, 0.45755628, 0.5741644, 0.13524614, 0.15595432], np.float32),
    'x1': np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 3.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([1.3492802, 0.42971697, 0.99620795, 1.4482547, 0.848624, 0.76514477, 1.3021946, 0.43325463, 0.8480486, 0.0050395345, 1.1276286, 1.4745504, 0.06107732, 0.37225842, 0.954925, 0.18480484, 1.132706, 0.15774862, 0.12276068, 1.483884, 1.112778, 1.4288827, 1.696933, 1.2706767, 1.1897779, 0.87975043, 1.4648869, 0.92263615, 0.7793788, 0.97800326, 0.2303716, 0.26564488], np.float32)
tolerance = np.array([2.6192339152002923e-07, 8.920138528495729e-08, 1.8322688965863437e-07, 3.1829468751847637e-07, 1.6726012059108716e-07, 1.5316273587906133e-07, 2.3541309757951715e-07, 8.992622489823127e-08, 1.7022641535730725e-07, 9.38975681773396e-10, 2.29435258186093e-07, 2.9736054046113263e-07, 1.1729167604120685e-08, 7.160687182175094e-08, 1.7556661965662316e-07, 3.73188341014659e-08, 2.145197874819067e-07, 3.561829946794844e-08, 2.210210461550503e-08, 3.243727261948458e-07, 2.458621133370869e-07, 3.032645791367499e-07, 3.22154097534817e-07, 2.691442833310158e-07, 2.1515419524788315e-07, 1.7748620415965767e-07, 2.6817543113291446e-07, 1.945998913989878e-07, 1.6397199525383493e-07, 1.9507812487422333e-07, 4.1963419822247745e-08, 5.1794623756670484e-08], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
