import numpy as np
import torch

feeds = {'x0': np.array([[[[[1.0]]], [[[1.0]]]], [[[[1.0]]], [[[1.0]]]]], np.float32)}

torch.set_num_threads(1)
t0 = torch.tensor(feeds['x0'])
t1 = t0.permute((4, 3, 2, 1, 0))
t2 = t1.to(torch.float32)
t3 = t2.flip(1)
torch.nn.functional.local_response_norm(t3, 1, alpha=9.999999747378752e-05, beta=0.75, k=1.0)
outputs = []
print("passed")
