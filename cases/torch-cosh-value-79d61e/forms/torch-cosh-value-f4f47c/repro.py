import numpy as np
import torch

feeds = {'x0': np.array([1.0, 1.0, 1.0, 1.0, 89.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.cosh(t0)
t2 = t1.to(torch.float32)
outputs = [t2.numpy()]
actual = np.asarray(outputs[0])
expected = np.array([1.5430807, 1.5430807, 1.5430807, 1.5430807, 2.2448064e+38, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807, 1.5430807], np.float32)
tolerance = 2.9e+33
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
