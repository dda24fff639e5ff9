import ml_dtypes
import numpy as np
import torch

feeds = {
    'x0': np.array([[1.0, 0.69921875, 1.0, 1.0], [1.0, 1.0, 1.0, 0.32617188], [1.0, 1.0, -0.26171875, 1.0], [1.0, 1.0, 1.0, -0.78515625]], ml_dtypes.bfloat16),
    'x1': np.array([1, 3, 2, 3], np.int64),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'].astype(float)).to(torch.bfloat16)
t1 = torch.tensor(feeds['x1'])
t2 = t1.long()
t3 = torch.nn.functional.nll_loss(t0, t2, weight=None, size_average=None, ignore_index=-1, reduce=None, reduction='mean')
outputs = [t3.float().numpy().astype(ml_dtypes.bfloat16)]
actual = np.asarray(outputs[0])
expected = np.array(0.0053710938, ml_dtypes.bfloat16)
tolerance = 0.00016
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
