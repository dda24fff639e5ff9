import ml_dtypes
import numpy as np
import torch

feeds = {'x0': np.array([1.0, 89.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], ml_dtypes.bfloat16)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'].astype(float)).to(torch.bfloat16)
t1 = torch.sinh(t0)
t2 = t1.to(torch.bfloat16)
outputs = [t2.float().numpy().astype(ml_dtypes.bfloat16)]
actual = np.asarray(outputs[0])
expected = np.array([1.171875, 2.2463953e+38, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875, 1.171875], ml_dtypes.bfloat16)
tolerance = 2.1e+36
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
