"""Fourier transforms and window functions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..lowering import lowering, torch_dtype


def _signal(x: Tensor) -> Tensor:
    """Without its last axis: real or complex. torch's transforms on the CPU start at float32."""
    if x.numel() == 0:
        raise NotImplementedError("torch transforms no empty tensor")
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    return x[..., 0] if x.shape[-1] == 1 else torch.complex(x[..., 0], x[..., 1])


def _parts(y: Tensor, like: Tensor) -> Tensor:
    return (torch.view_as_real(y.resolve_conj()) if y.is_complex() else y[..., None]).to(like.dtype)


@lowering("DFT")
def dft(x: Tensor, length: Tensor | None = None, axis: Any = None, *, inverse: int, onesided: int) -> Tensor:
    function = ((torch.fft.fft, torch.fft.rfft), (torch.fft.ifft, torch.fft.irfft))[inverse][onesided]
    dim = (-2 if axis is None else int(axis)) % x.dim()
    return _parts(function(_signal(x), None if length is None else int(length), dim), x)


@lowering("STFT")
def stft(
    x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None, *, onesided: int
) -> Tensor:
    signal = _signal(x)
    weights = torch.ones(x.shape[1] if length is None else int(length)) if window is None else window
    weights = weights.to(signal.real.dtype)
    y = torch.stft(signal, len(weights), int(step), None, weights, False, onesided=bool(onesided), return_complex=True)
    return _parts(y.transpose(1, 2), x)


def _window(function: Callable[..., Tensor], size: Tensor, periodic: int, code: int, *terms: float) -> Tensor:
    # torch makes any window of one point 1, where ONNX takes the first point of a window of two.
    lone = int(size) == 1
    return function(int(size) + lone, bool(periodic), *terms)[: int(size)].to(torch_dtype(code))


@lowering("HannWindow")
def hann_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _window(torch.hann_window, size, periodic, output_datatype)


@lowering("BlackmanWindow")
def blackman_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _window(torch.blackman_window, size, periodic, output_datatype)


@lowering("HammingWindow")
def hamming_window(
    size: Tensor, *, periodic: int, output_datatype: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Tensor:
    return _window(torch.hamming_window, size, periodic, output_datatype, alpha, beta)
