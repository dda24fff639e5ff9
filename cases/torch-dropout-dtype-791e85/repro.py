import numpy as np
import torch

feeds = {
    'x0': np.zeros((0,), np.float32),
    'x1': np.array(True, bool),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t2_0, t2_1 = torch.native_dropout(t0, 0.5, True)
outputs = [t2_1.numpy()]
actual = np.asarray(outputs[0])
assert actual.dtype == bool, f"the dtype is {actual.dtype}"
print("passed")
