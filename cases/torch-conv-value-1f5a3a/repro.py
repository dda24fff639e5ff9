import ml_dtypes
import numpy as np
import torch

feeds = {
    'x0': np.array([[[[1.0, np.inf]]]], ml_dtypes.bfloat16),
    'x1': np.array([[[[1.0], [1.0]]]], ml_dtypes.bfloat16),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'].astype(float)).to(torch.bfloat16)
t1 = torch.tensor(feeds['x1'].astype(float)).to(torch.bfloat16)
t2 = torch.nn.functional.pad(t0, [0, 0, 0, 1], mode='constant', value=0)
t3 = torch.nn.functional.conv2d(t2, t1, None, [1, 1], 0, [1, 1], 1)
outputs = [t3.float().numpy().astype(ml_dtypes.bfloat16)]
actual = np.asarray(outputs[0])
expected = np.array([[[[1.0, np.inf]]]], ml_dtypes.bfloat16)
tolerance = 0.0086
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
