import numpy as np
import torch

feeds = {
    'x0': np.zeros((0, 1, 1), np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.tensor(feeds['x1'])
t2 = torch.tensor(feeds['x2'])
torch.instance_norm(t0, t1, t2, None, None, True, 0.0, 9.999999747378752e-06, False)
outputs = []
print("passed")
