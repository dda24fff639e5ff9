import numpy as np
import torch

feeds = {'x0': np.array([1.0, np.inf], np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.nn.functional.gelu(t0, approximate='none')
outputs = [t1.numpy()]
actual = np.asarray(outputs[0])
expected = np.array([0.8413448, np.inf], np.float32)
tolerance = 1.1e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
