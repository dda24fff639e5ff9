"""What crosses between opdiff and a worker: JSON with raw bytes behind it, so that any two interpreters can talk."""

import json
import socket
import struct
from contextlib import suppress
from typing import Any

import numpy as np

# It teaches NumPy the names of further types. Imported here, it is not imported again after each crash.
with suppress(ImportError):
    import ml_dtypes  # noqa: F401

_LENGTH = struct.Struct("<Q")


def pack(message: Any) -> bytes:
    """Anything that JSON holds, and bytes and arrays too."""
    blobs: list[Any] = []
    offset = 0

    def placed(blob: Any) -> list[int]:
        nonlocal offset
        blobs.append(blob)
        offset += len(blob)
        return [offset - len(blob), offset]

    def encode(value: Any) -> Any:
        if isinstance(value, bytes):
            return {"$bytes": placed(value)}
        if value.dtype.kind in "OUS":
            texts = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in value.flat]
            return {"$strings": texts, "shape": value.shape}
        return {"$array": placed(_bytes_of(value)), "dtype": _dtype_name(value.dtype), "shape": value.shape}

    header = json.dumps(message, default=encode).encode()
    return b"".join([_LENGTH.pack(len(header)), header, *blobs])


def boxed(value: Any) -> Any:
    """A map as JSON can hold it, whatever its keys are."""
    if not isinstance(value, dict):
        return value
    return {"$map": [[each.tolist() if hasattr(each, "tolist") else each for each in pair] for pair in value.items()]}


def _bytes_of(array: Any) -> Any:
    """A large one is not copied."""
    return array.tobytes() if array.size < 2**16 else np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


_NAMES: dict[Any, str] = {}


def _dtype_name(dtype: Any) -> str:
    # NumPy builds the name anew on each request, which costs more than the rest of a small array.
    if dtype not in _NAMES:
        _NAMES[dtype] = dtype.name
    return _NAMES[dtype]


def _dtype(name: str) -> Any:
    try:
        return np.dtype(name)
    except TypeError:
        raise NotImplementedError(f"this interpreter has no {name} arrays") from None


def unpack(data: "bytes | bytearray") -> Any:
    end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    blobs = memoryview(data)[end:]

    def decode(entry: dict[str, Any]) -> Any:
        if "$bytes" in entry:
            return bytes(blobs[slice(*entry["$bytes"])])
        if "$strings" in entry:
            return np.array(entry["$strings"], object).reshape(entry["shape"])
        if "$array" in entry:
            return np.frombuffer(blobs[slice(*entry["$array"])], _dtype(entry["dtype"])).reshape(entry["shape"]).copy()
        return dict(entry["$map"]) if "$map" in entry else entry

    return json.loads(data[_LENGTH.size : end], object_hook=decode)


def send(connection: socket.socket, data: bytes) -> None:
    header = _LENGTH.pack(len(data))
    for part in [header + data] if len(data) < 2**16 else [header, data]:
        connection.sendall(part)


def receive(connection: socket.socket) -> bytearray:
    """Into one buffer. multiprocessing's connections allocate all that is still to come for each read."""
    return _exactly(connection, _LENGTH.unpack(_exactly(connection, _LENGTH.size))[0])


def _exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while len(rest):
        if not (count := connection.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return data
