import os
from pathlib import Path
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

case = Path(__file__).parent
model = onnx.load(case / "model.onnx")
feeds = {
    'x0': np.array([[[0, 1], [0, 1]]], np.int64),
    'x1': np.array([[[1], [1]]], np.int64),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
print("passed")
