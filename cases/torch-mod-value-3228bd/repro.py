import numpy as np
import torch

feeds = {
    'x0': np.full((16,), 1.0, np.float32),
    'x1': np.array([1e-45], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.remainder(t0, t1)
outputs = [t2.numpy()]
actual = np.asarray(outputs[0])
expected = np.full((16,), 0.0, np.float32)
right = np.isclose(actual.astype(float), expected.astype(float), 0, 0, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
