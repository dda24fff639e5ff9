"""An error is "unsupported" only if the runtime says what it lacks."""

import numpy as np
import pytest

from opdiff.oracles.adapters.limits import declared_limits


@pytest.mark.parametrize("words", ["Unsupported mode wrap", "Sqrt does not support I32", "only bits=4 is supported"])
def test_a_declared_limit(words):
    with pytest.raises(NotImplementedError, match=words), declared_limits():
        raise RuntimeError(words)


@pytest.mark.parametrize(
    "slip",
    [lambda: None - 1, lambda: max(None, 1), lambda: np.isnan(["a"]), lambda: {}["unsupported"], lambda: f"{[]:d}"],
)
def test_a_slip_of_the_runtime_is_an_error(slip):
    with pytest.raises((TypeError, KeyError), match="supported"), declared_limits():
        slip()
