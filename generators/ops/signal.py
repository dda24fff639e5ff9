"""Fourier transforms, window functions and the mel filter bank."""

import numpy as np

from ...engine.ir.dtypes import INT64, DType
from ..nodes import Builder, generator


@generator("DFT", since=17)
def dft(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        others = [min(g.dim(), 4) for _ in range(g.choice((1, 1, 0, 2, 3)))]
        return (*others, g.width(zero=False, most=65), g.choice((1, 2)))

    x = g.operand(2, 5, "any" if g.chance(0.2) else "finite", shape=shape, fits=lambda dims: dims[-1] in (1, 2))
    default = 1 if g.version < 20 else x.rank - 2
    axis = g.integer(0, x.rank - 2) if g.chance(0.6) or default > x.rank - 2 else None
    count, inverse = x.shape[default if axis is None else axis], g.flag()
    onesided = g.flag() if x.shape[-1] == 1 + (inverse or 0) else g.maybe(0)
    stated = count < (2 if inverse and onesided else 1) or g.chance(0.4)
    length = np.array(g.integer(1, 2 * count + 2), g.dtype("T2")) if stated else None
    spelled = None if axis is None else np.array(g.spelled(axis, x.rank), INT64)
    g.emit(x, dft_length=length, axis=spelled, inverse=inverse, onesided=onesided)


@generator("STFT", since=17)
def stft(g: Builder) -> None:
    x = g.operand(
        3,
        3,
        "any" if g.chance(0.2) else "finite",
        shape=lambda: (min(g.dim(), 3), g.width(zero=False, most=33) + g.integer(0, 8), g.choice((1, 1, 2))),
        fits=lambda dims: dims[1] > 0 and dims[2] in (1, 2),
    )
    windowed, stated, dtype = g.chance(0.6), g.chance(0.6), g.dtype("T2")
    size = g.integer(1, x.shape[1])
    g.emit(
        x,
        frame_step=np.array(g.integer(1, size + 1), dtype),
        window=g.tensor(x.dtype, (size,), "moderate") if windowed else None,
        frame_length=np.array(size, dtype) if stated else None,
        onesided=g.flag() if x.shape[2] == 1 else 0,
    )


def _output_dtype(g: Builder) -> DType | None:
    return g.dtype(g.signature.outputs[0].type) if g.chance(0.7) else None


@generator("HannWindow", "HammingWindow", "BlackmanWindow", since=17)
def window(g: Builder) -> None:
    size = g.width(zero=False)
    alpha, beta = (g.maybe(*options) if g.has("alpha") else None for options in ((0.54, 0.5, 2.0), (0.46, 0.25)))
    periodic = g.maybe(0, 0, 1) if size > 1 else g.maybe(1)
    g.emit(size=np.array(size, g.dtype()), periodic=periodic, output_datatype=_output_dtype(g), alpha=alpha, beta=beta)


@generator("MelWeightMatrix", since=17)
def mel_weight_matrix(g: Builder) -> None:
    whole, real, rate = g.dtype("T1"), g.dtype("T2"), g.choice((8000, 16000, 22050, 44100))
    g.emit(
        num_mel_bins=np.array(g.width(zero=False, most=17), whole),
        dft_length=np.array(g.choice((8, 16, 15, 32, 64, 100, 129, 256)), whole),
        sample_rate=np.array(rate, whole),
        lower_edge_hertz=np.array(g.choice((0, 20, 125, 700)), real),
        upper_edge_hertz=np.array(rate * g.choice((0.5, 0.5, 0.45, 0.25)), real),
        output_datatype=_output_dtype(g),
    )
