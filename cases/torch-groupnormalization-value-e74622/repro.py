"""
Fails with torch 2.13.0+cpu. It prints "passed" only on a right result.
"""

import numpy as np
import torch


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

feeds = {
    'x0': np.array([[4.51393e+18]], np.float32),
    'x1': np.array([2.8823038e+17], np.float32),
    'x2': np.array([1.0], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.tensor(feeds['x2'])
t3 = t0.to(torch.float32)
t4 = t3.to(torch.float32)
t5 = t1.to(torch.float32)
t6 = t5.to(torch.float32)
t7 = t2.to(torch.float32)
t8 = t7.to(torch.float32)
t9 = torch.group_norm(t4, 1, t6, t8, 9.999999747378752e-06)
t10 = t9.to(torch.float32)
outputs = [t10.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[1.0]], np.float32), tolerance=np.array([[6.44e+32]], np.float64))
print("passed")
