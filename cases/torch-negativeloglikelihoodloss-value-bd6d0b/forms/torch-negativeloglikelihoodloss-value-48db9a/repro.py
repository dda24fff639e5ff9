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
    'x0': np.array([[[1.0, 1.0, 1.0], [56.75, 58.7, 57.44], [57.12, 58.44, 58.28]], [[1.0, 1.0, 1.0], [58.44, 56.8, 57.75], [58.66, 56.9, 57.47]], [[1.0, 1.0, 1.0], [58.0, 57.5, 58.44], [58.06, 58.6, 1.0]]], np.float16),
    'x1': np.array([[1, 2, 1], [1, 2, 2], [2, 2, 1]], np.int64),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = t1.long()
t3 = torch.nn.functional.nll_loss(t0, t2, weight=None, size_average=None, ignore_index=-1, reduce=None, reduction='sum')
outputs = [t3.numpy()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array(-520.5, np.float16), tolerance=np.array(0.5398919222243421, np.float64))
print("passed")
