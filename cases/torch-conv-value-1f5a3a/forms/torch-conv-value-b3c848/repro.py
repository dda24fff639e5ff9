"""
Fails with torch 2.13.0+cpu. It prints "passed" only on a right result.
"""

import ml_dtypes
import numpy as np
import torch


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

feeds = {
    'x0': np.array([[[1.0, np.inf]]], ml_dtypes.bfloat16),
    'x1': np.array([[[1.0, 1.0]]], ml_dtypes.bfloat16),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'].astype(float)).to(torch.bfloat16)
t1 = torch.tensor(feeds['x1'].astype(float)).to(torch.bfloat16)
t2 = torch.nn.functional.conv1d(t0, t1, None, [1], [0], [1], 1)
outputs = [t2.float().numpy().astype(ml_dtypes.bfloat16)]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[np.inf]]], ml_dtypes.bfloat16))
print("passed")
