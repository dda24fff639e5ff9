"""Holds every value of a run in its own dtype, and the large ones on disk."""

import tempfile
from pathlib import Path

import numpy as np

from ..example import declared_type
from ..ir.dtypes import Array, DType
from ..ir.graph import Stored, TensorType, ValueType
from ..numerics.tensor import Maps, Plain, Tensor, Value, from_plain, to_plain, type_of

_SMALL = 2**16


class TensorStore:
    def __init__(self, scratch: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self._held: dict[str, Plain | Stored] = {}
        self._places: dict[str, tuple[int, DType, tuple[int, ...]]] = {}
        self.types: dict[str, ValueType] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.types

    def lend(self, name: str, stored: Plain | Stored, declared: ValueType) -> None:
        """For what is held elsewhere anyway: a feed or a weight."""
        is_tensor = isinstance(declared, TensorType)
        self._held[name] = stored
        self.types[name] = (
            TensorType(stored.dtype, stored.shape) if is_tensor else declared_type([from_plain(stored, declared)])
        )

    def put(self, name: str, value: Value) -> None:
        """Rounded to its dtype."""
        if isinstance(value, Maps):
            self._held[name], self.types[name] = to_plain(value), type_of(value)
            return
        plain, self.types[name] = (
            to_plain(value),
            declared_type([Tensor(value.value, value.dtype) if isinstance(value, Tensor) else value]),
        )
        if isinstance(value, Tensor) and plain.nbytes > _SMALL and plain.dtype.kind != "O":
            self._places[name] = self._file.seek(0, 2), plain.dtype, plain.shape
            self._file.write(np.ascontiguousarray(plain).reshape(-1).view(np.uint8).data)
            self._file.flush()
        else:
            self._places.pop(name, None)
            self._held[name] = np.array(plain) if isinstance(value, Tensor) else plain

    def plain(self, name: str) -> Plain:
        if name in self._places:
            offset, dtype, shape = self._places[name]
            return np.asarray(np.memmap(self._file, dtype, "r", offset, shape))
        held = self._held[name]
        return np.asarray(held) if isinstance(self.types[name], TensorType) else held

    def array(self, name: str) -> Array | None:
        return self.plain(name) if isinstance(self.types[name], TensorType) else None

    def value(self, name: str) -> Value:
        return from_plain(self.plain(name), self.types[name])

    def size(self, name: str) -> int:
        declared = self.types[name]
        return int(np.prod(declared.dims or ())) if isinstance(declared, TensorType) else 1  # type: ignore[arg-type]
