"""Random operators. Half of them get enough elements to show their distribution."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOATS, DType
from ..nodes import Builder, generator

_SAMPLES = 4096


def _shape(g: Builder) -> tuple[int, ...]:
    return g.shape() if g.empty or g.longs or not g.chance() else g.choice(((_SAMPLES,), (4, _SAMPLES // 4 + 1)))


def _law(g: Builder) -> dict[str, Any]:
    if g.has("mean"):
        return {"mean": g.maybe(0.0, 3.0, -10.0), "scale": g.maybe(1.0, 0.25, 5.0), "seed": g.maybe(0.0, 7.0)}
    return {"low": g.maybe(0.0, -3.0, 0.5), "high": g.maybe(1.0, 10.0, 0.75), "seed": g.maybe(0.0, 7.0)}


def _result_dtype(g: Builder, implied: DType) -> DType | None:
    parameter = g.signature.outputs[0].type
    return None if implied in g.allowed(parameter) and not g.chance() else g.dtype(parameter)


@generator("RandomNormal", "RandomUniform")
def random(g: Builder) -> None:
    g.emit(shape=_shape(g), dtype=_result_dtype(g, FLOAT32), **_law(g))


@generator("RandomNormalLike", "RandomUniformLike")
def random_like(g: Builder) -> None:
    x = g.operand(shape=lambda: _shape(g))
    g.emit(x, dtype=_result_dtype(g, x.dtype), **_law(g))


@generator("Bernoulli")
def bernoulli(g: Builder) -> None:
    shape, rng = _shape(g), g.rng()
    ramp = np.linspace(0, 1, int(np.prod(shape))).reshape(shape)
    chances = g.choice((np.full(shape, 0.25), np.full(shape, 0.9), ramp, rng.integers(0, 2, shape), rng.random(shape)))
    x = g.given(np.asarray(chances).astype(g.dtype()))
    g.emit(x, dtype=_result_dtype(g, x.dtype), seed=g.maybe(0.0, 7.0))


@generator("Multinomial")
def multinomial(g: Builder) -> None:
    if g.nodes:
        x = g.operand(2, 2, "moderate", fits=lambda shape: shape[1] > 0)
    else:
        logits = g.rng().standard_normal((g.dim(), g.width(zero=False, most=33, longest=512))) + g.choice(
            (0, 0, 100, -100)
        )
        logits[:, 1 :: 2 if g.chance(0.3) else logits.shape[1]][:, 1:] = -np.inf
        x = g.given(logits.astype(g.dtype()))
    samples = g.maybe(1, 3, _SAMPLES // 4, _SAMPLES // 4)
    g.emit(x, sample_size=samples, dtype=g.dtype("T2") if g.chance() else None, seed=g.maybe(0.0, 7.0))


@generator("Dropout")
def dropout(g: Builder) -> None:
    training = g.maybe(False, True, True) if g.version >= 12 else None
    wide = [dtype for dtype in FLOATS if dtype.itemsize > 1] if training else None
    x, outputs = g.operand(among=wide, shape=(lambda: _shape(g)) if training else None), g.integer(1, 2)
    if g.version < 12:
        g.emit(x, outputs=outputs, ratio=g.maybe(0.0, 0.25))
        return
    ratio = g.maybe(0.0, 0.25, 0.75)
    g.emit(
        x,
        outputs=outputs,
        ratio=None if ratio is None else np.asarray(ratio, g.dtype("T1")),
        training_mode=None if training is None else np.asarray(training),
        seed=g.maybe(0, 7),
    )
