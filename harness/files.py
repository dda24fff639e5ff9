"""Reads and writes files, and names the cause where that fails."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from .errors import BadInput

T = TypeVar("T")
LARGEST_FILE = 2**31
"""Protobuf's own limit, in bytes. Larger models keep their weights as external data."""


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size >= LARGEST_FILE:
            raise BadInput(f"{path} is larger than the limit of 2 GiB")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise BadInput(f"{path} is empty")
    if data.startswith(b"version https://git-lfs"):
        raise BadInput(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return data


def read_versioned(path: Path, what: str, newest: int) -> dict[str, Any]:
    """Reads one of opdiff's JSON files, and refuses a format that is too new."""
    try:
        data = json.loads(read_file(path))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is truncated or not valid JSON: {error}") from None
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise BadInput(f"{path} is not {what} of opdiff: it has no format number")
    if data["format"] > newest:
        raise BadInput(f"{path} has format {data['format']}, newer than this opdiff's {newest}; upgrade opdiff")
    return data


def validated(adapter: TypeAdapter[T], data: object, path: Path) -> T:
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{path}: the field {'.'.join(map(str, first['loc']))} is wrong: {first['msg']}") from None


def write_atomically(path: Path, data: bytes) -> None:
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        _write(staged, data)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _write(path: Path, data: bytes, durable: bool = True) -> None:
    try:
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:
        raise BadInput(f"cannot write to the folder {path.parent}: {error.strerror}") from None


def write_folder(folder: Path, files: Mapping[str, bytes | Path], *, durable: bool = True) -> None:
    """Writes files. A name that ends in a slash is an empty folder, and a path stands for a copy of that file."""
    for name, data in files.items():
        (folder / name if name.endswith("/") else (folder / name).parent).mkdir(parents=True, exist_ok=True)
        if isinstance(data, Path):
            shutil.copyfile(data, folder / name)
        elif not name.endswith("/"):
            _write(folder / name, data, durable)


def ensure_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(f"cannot write to the folder {folder}: {error.strerror}") from None
