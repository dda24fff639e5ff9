"""
Fails with torch 2.13.0+cpu. It prints "passed" only on a right result.
"""

import numpy as np
import torch


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

feeds = {
    'x0': np.array([1.4305115e+32], np.float32),
    'x1': np.array([1.0, 1.0, 1.0, 3.6790226e-07, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.fmod(t0, t1)
outputs = [t2.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([0.0, 0.0, 0.0, 1.9296408e-08, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], np.float32))
print("passed")
