import pytest
import torch
from triton_tools import load_script

from opdiff.engine.triton import mode

benchmark = load_script("benchmarks/triton_speed.py")


def test_both_sides_of_each_workload_compute_the_same():
    sizes = benchmark.Sizes(tokens=5, heads=2, groups=1, head_size=8, inner=7, decoding_batch=2)
    torch.manual_seed(0)
    workloads = list(benchmark.workloads(sizes, lambda *shape: torch.randn(shape, device=mode.DEVICE)))
    assert len(workloads) == 6
    assert [each.name for each in workloads if not benchmark.disagreement(each) < 1e-5] == []


@pytest.mark.skipif(not mode.INTERPRETED, reason="there is a GPU")
def test_it_does_not_time_the_interpreter(capsys):
    assert benchmark.main() == 2
    assert "needs a CUDA GPU" in capsys.readouterr().err
