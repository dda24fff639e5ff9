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

feeds = {'x0': np.array([5.743671e+37, 9.971139], np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.nn.functional.hardswish(t0, inplace=False)
outputs = [t1.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([5.743671e+37, 9.971139], np.float32), tolerance=np.array([6.92e+30, 1.2e-06], np.float64))
print("passed")
