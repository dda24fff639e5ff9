import numpy as np
import torch

feeds = {
    'x0': np.array([[[1.0, 1.0], [1.0, 1.0]], [[1.0, -65500.0], [65500.0, 1.0]]], np.float16),
    'x1': np.array([[1, 1], [1, 0]], np.int64),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = t1.long()
t3 = torch.nn.functional.nll_loss(t0, t2, weight=None, size_average=None, ignore_index=-1, reduce=None, reduction='mean')
outputs = [t3.numpy()]
actual = np.asarray(outputs[0])
expected = np.array(-0.5, np.float16)
tolerance = 0.013
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
