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
    'x0': np.array([1.0, 1.0], np.float32),
    'x1': np.array([np.inf, 1.0], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = t0.add(t1)
t3 = torch.nn.functional.gelu(t2)
outputs = [t3.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([np.inf, 1.9544997], np.float32), tolerance=np.array([0.0, 2.57e-06], np.float64))
print("passed")
