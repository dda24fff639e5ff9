import numpy as np
import torch

feeds = {
    'x0': np.array([np.inf, 1.0], np.float32),
    'x1': np.array([1.0, 1.0], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = t0.to(torch.float32)
t3 = torch.nn.functional.gelu(t2, approximate='none')
t4 = t3.mul(t1)
t5 = t4.to(torch.float32)
outputs = [t5.numpy()]
actual = np.asarray(outputs[0])
expected = np.array([np.inf, 0.8413448], np.float32)
tolerance = 1.2e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
