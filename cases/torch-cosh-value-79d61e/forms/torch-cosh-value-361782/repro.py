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

feeds = {'x0': np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 1.0, 89.0, 1.0, 1.0, 1.0, 1.0], np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.cosh(t0)
t2 = t1.to(torch.float32)
outputs = [t2.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.127626, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 2.2448064e+38, 1.5430807, 1.5430807, 1.5430807, 1.5430807], np.float32), tolerance=np.array([1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.28e-06, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06, 2.65e+33, 1.87e-06, 1.87e-06, 1.87e-06, 1.87e-06], np.float64))
print("passed")
