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
    'x0': np.zeros((1, 0), np.float32),
    'x1': np.zeros((0,), np.float32),
    'x2': np.zeros((0,), np.float32),
    'x3': np.zeros((0,), np.float32),
    'x4': np.zeros((0,), np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.tensor(feeds['x2'])
t3 = torch.tensor(feeds['x3'])
t4 = torch.tensor(feeds['x4'])
t5 = t0.to(torch.float32)
t6 = t1.to(torch.float32)
t7 = t2.to(torch.float32)
t8 = t3.to(torch.float32)
t9 = t4.to(torch.float32)
torch.nn.functional.batch_norm(t5, t8, t9, weight=t6, bias=t7, training=False, momentum=0.1, eps=9.999999747378752e-06)
outputs = []
assert len(outputs) == 1, outputs
check(outputs[0], np.zeros((1, 0), np.float32))
print("passed")
