import numpy as np
import torch

feeds = {
    'x0': np.array([1.0, 4e+307, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], np.float64),
    'x1': np.array([0.2], np.float64),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.remainder(t0, t1)
outputs = [t2.numpy()]
actual = np.asarray(outputs[0])
expected = np.array([0.19999999999999996, 0.11937315353731998, 0.19999999999999996, 0.19999999999999996, 0.19999999999999996, 0.19999999999999996, 0.19999999999999996, 0.19999999999999996], np.float64)
tolerance = 9.8e-17
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
