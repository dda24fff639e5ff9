"""A folder of cases. Each appears whole or not at all, and several runs may share the folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from .case import ACCEPTED, CASE_FILE, Case, read_case
from .errors import BadInput

_STAGING = ".staging"


def write_atomically(path: Path, data: bytes) -> None:
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        _write(staged, data)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _write(path: Path, data: bytes) -> None:
    try:
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise BadInput(f"cannot write to the folder {path.parent}: {error.strerror}") from None


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """A name that ends in a slash is an empty folder."""
    for name, data in files.items():
        (folder / name if name.endswith("/") else (folder / name).parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            _write(folder / name, data)


def ensure_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(f"cannot write to the folder {folder}: {error.strerror}") from None


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def cases(self) -> list[Case]:
        if not self.folder.is_dir():
            return []
        with self._locked():
            return self._read()

    def _read(self) -> list[Case]:
        folders = sorted(path.parent for path in self.folder.glob(f"*/{CASE_FILE}"))
        return [read_case(folder) for folder in folders if folder.name != _STAGING]

    def add(self, case: Case, files: Mapping[str, bytes], is_same: Callable[[Case], bool]) -> Case:
        """Saves a case, unless one for the same cause has appeared. Returns whichever now stands for the cause."""
        with self._locked():
            if twin := next(filter(is_same, self._read()), None):
                return twin
            names = (case.name if number == 1 else f"{case.name}-{number}" for number in count(1))
            case = replace(case, name=next(name for name in names if not (self.folder / name).exists()))
            with self._staging() as staging:
                write_folder(staging, {**files, CASE_FILE: case.to_json()})
                staging.rename(self.folder / case.name)
        return case

    def withdraw(self, name: str) -> bool:
        """Removes a case that a smaller one has replaced, unless someone has accepted it."""
        with self._locked(), self._staging() as staging:
            folder = self.folder / name
            if not folder.exists() or read_case(folder).status == ACCEPTED:
                return False
            folder.rename(staging)
            (staging / CASE_FILE).unlink()
            return True

    def sweep(self) -> None:
        """Clears away what a killed run left half written."""
        with self._locked(), self._staging():
            pass

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        staging = self.folder / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def accepted(case: Case, reason: str) -> Case:
    """To accept a case against the engine is to record that the specification backs it: the oracles are wrong."""
    if case.target == "numpy" and case.agreeing:
        oracle = case.agreeing[0]
        case = replace(case, target=oracle, version=case.answers[oracle]["version"])
    return replace(case, status=ACCEPTED, reason=reason)
