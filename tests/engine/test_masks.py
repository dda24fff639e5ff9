"""A mask of the type's lowest number leaves Softmax and attention judged, however a model builds it."""

import numpy as np
import onnx
import pytest
from single_node import admits

from opdiff.engine.evaluate import evaluate
from opdiff.engine.ir.proto import from_proto

KEEP = np.tril(np.ones((4, 4)))
SCORES = np.random.default_rng(0).standard_normal((4, 4)) - 20
FORMS = {
    "added": "t = Add(s, mask)",
    "added twice": "u = Add(mask, s) t = Add(u, mask)",
    "inverted and scaled": "hide = Sub(one, keep) m = Mul(hide, lowest) t = Add(s, m)",
    "filled": "hide = Sub(one, keep) b = Cast<to=9>(hide) m = Where(b, lowest, hide) t = Add(s, m)",
    "clamped": "u = Add(s, mask) t = Max(u, lowest)",
    "moved": "u = Add(s, mask) v = Transpose(u) w = Transpose(v) t = Concat<axis=0>(w)",
    "divided": "u = Add(s, mask) t = Div(u, one)",
    "widened and narrowed": "u = Add(s, mask) v = Cast<to=11>(u) t = CastLike(v, s)",
}
TYPES = {"float16": np.float16, "float": np.float32}


def result(body, name):
    dtype = TYPES[name]
    lowest = float(np.finfo(dtype).min)
    given = {"s": SCORES, "keep": KEEP, "mask": (1 - KEEP) * lowest, "one": 1, "lowest": lowest, "eye": np.eye(4)}
    feeds = {key: np.asarray(value, dtype) for key, value in given.items()}
    inputs = ", ".join(f"{name}{list(value.shape) or ''} {key}" for key, value in feeds.items())
    text = f'<ir_version: 11, opset_import: ["" : 23]> g ({inputs}) => ({name}[] y) {{ {body} }}'
    return evaluate(from_proto(onnx.parser.parse_model(text)), feeds)["y"]


def weights(name, keep):
    powers = np.exp(SCORES.astype(TYPES[name]).astype(float)) * keep
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("form", FORMS)
def test_a_masked_softmax_is_judged(form, name):
    y = result(f"{FORMS[form]} y = Softmax(t)", name)
    assert y.radii.max() < (0.1 if name == "float16" else 2e-5)
    assert admits(y, weights(name, KEEP)) and not admits(y, weights(name, 1))


@pytest.mark.parametrize("name", TYPES)
def test_log_softmax_is_judged_where_it_is_not_masked(name):
    assert np.array_equal(np.isfinite(result("t = Add(s, mask) y = LogSoftmax(t)", name).radii), KEEP)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("mask", ["m = Identity(mask)", "hide = Sub(one, keep) m = Mul(hide, lowest)"])
def test_masked_attention_is_judged(mask, name):
    heads = "at = Constant<value_ints=[0, 1]>() q = Unsqueeze(s, at) e = Unsqueeze(eye, at)"
    y = result(f"{mask} {heads} y = Attention<scale=1.0>(q, e, e, m)", name)
    assert y.radii.max() < (0.2 if name == "float16" else 1e-4)
    assert admits(y, weights(name, KEEP)[None, None]) and not admits(y, weights(name, 1)[None, None])


@pytest.mark.parametrize(
    "body", ["t = Add(s, lowest)", "u = Add(s, mask) t = Neg(u)", "u = Add(s, mask) t = Mul(u, s)"]
)
def test_a_row_stays_open_if_an_overflow_may_matter(body):
    assert np.isinf(result(f"{body} y = Softmax(t)", "float16").radii[0]).all()
