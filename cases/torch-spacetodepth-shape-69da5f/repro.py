import numpy as np
import torch

feeds = {'x0': np.zeros((0, 1, 0, 2), np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = torch.nn.functional.pixel_unshuffle(t0, 2)
t2 = t1.unflatten(1, (1, 1))
t3 = t2.transpose(1, 2)
t4 = t3.flatten(1, 2)
outputs = [t4.numpy()]
actual = np.asarray(outputs[0])
assert actual.shape == (0, 4, 0, 1), f"the shape is {actual.shape}"
print("passed")
