"""The inputs that opdiff makes up for a user's model."""

import numpy as np
import pytest
from in_process import model

from opdiff import engine
from opdiff.engine.ir.proto import from_proto
from opdiff.generators.model_inputs import RandomInputs


def made_up(text):
    return RandomInputs(from_proto(model(text)), {}, {})


def test_lengths_fit_their_tensor_and_scales_are_positive():
    text = "(int64[b, n] ids, int64[b] input_lengths, float[9] scales) => (int64[b, n] y) { y = Neg(ids) }"
    feeds = made_up(text).first()
    assert feeds["input_lengths"].max() == feeds["ids"].shape[1] and feeds["input_lengths"].min() > 0
    assert feeds["scales"].min() > 0


@pytest.mark.parametrize("body", ["y = Div(x, k)", "y = Gather(x, k)", "y = Mod(x, k)"])
def test_integers_vary_as_far_as_the_model_allows(body):
    text = f"(int64[200] x, int64[200] k) => (int64[200] y) {{ {body} }}"
    inputs = made_up(text)
    for feeds in (inputs.first(), inputs.another()):
        assert len(set(feeds["x"])) > 20 and len(set(feeds["k"])) > 1
        assert engine.run(model(text), feeds)[0].shape == (200,)


def test_an_input_that_is_a_shape_stays_valid():
    feeds = made_up("(float[1] x, int64[3] shape) => (float[a, b, c] y) { y = Reshape(x, shape) }").first()
    assert np.prod(feeds["shape"]) == 1
