"""A transcendental function may be as far from the correctly rounded result as math libraries are."""

import ml_dtypes
import numpy as np
import pytest
from single_node import admits, computed

CIRCULAR = ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"]
FUNCTIONS = [*CIRCULAR, "Exp", "Log", "Sigmoid", "Erf", "Pow", "Softplus", "Softmax"]
COMPOSITES = ["LogSoftmax", "ReduceLogSumExp", "ReduceLogSum", "Elu", "Selu", "Mish", "Gelu", "Swish"]


def expectation(op, dtype):
    rng = np.random.default_rng(0)
    x = np.append(rng.standard_normal(4000) * 2.0 ** rng.uniform(-12, 5, 4000), [0.5, 1, 3, -20]).reshape(-1, 2)
    operands = {"Pow": [x[::-1].astype(dtype)], "ReduceLogSumExp": [[1]], "ReduceLogSum": [[1]]}.get(op, [])
    # On the other side, these two are straight lines.
    x = -np.abs(x) if op in ("Elu", "Selu") else x
    return computed(op, x.astype(dtype), *operands, opset=24)


def moved(y, steps):
    """What a library gives that misses each finite result by so many numbers of its type."""
    result = y.plain()
    with np.errstate(all="ignore"):
        for _ in range(abs(steps)):
            result = np.where(np.isfinite(result), np.nextafter(result, y.dtype.type(steps * np.inf)), result)
    return result


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("op", FUNCTIONS + COMPOSITES)
def test_one_step_passes_in_16_bits(op, dtype):
    y = expectation(op, dtype)
    assert admits(y, moved(y, 1)) and admits(y, moved(y, -1))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("op", ["Exp", "Log", "Tanh", "Sigmoid", "Erf", "Sin"])
def test_two_steps_do_not(op, dtype):
    y = expectation(op, dtype)
    assert not admits(y, moved(y, 2)) and not admits(y, moved(y, -2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", FUNCTIONS)
def test_published_errors_pass_in_wider_types(op, dtype):
    y, steps = expectation(op, dtype), 8 if op == "Pow" else 5
    assert admits(y, moved(y, steps)) and admits(y, moved(y, -steps))
