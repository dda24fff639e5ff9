"""Lets a caller that needs no radii skip them. They cost several times as much as the values."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SKIPS_RADII = ContextVar("skips_radii", default=False)
skips_radii = _SKIPS_RADII.get


@contextmanager
def values_only() -> Iterator[None]:
    """Within it, kernels give the same values, but their radii mean nothing."""
    token = _SKIPS_RADII.set(True)
    try:
        yield
    finally:
        _SKIPS_RADII.reset(token)
