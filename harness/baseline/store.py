"""A folder of cases. Each appears whole or not at all, and several runs may share the folder."""

import fcntl
import os
import shutil
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..files import write_atomically, write_folder
from .case import CASE_FILE, FORMS, ORDINARY, Case, Stage, Status, read_case

_STAGING = ".staging"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: set[str] = set()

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
            self._seen = set(self._names())
            return [read_case(self.folder / name) for name in sorted(self._seen)]

    def _names(self) -> list[str]:
        paths = (path for within in ("", f"{FORMS}/*/") for path in self.folder.glob(f"[!.]*/{within}{CASE_FILE}"))
        return [str(path.parent.relative_to(self.folder)) for path in sorted(paths)]

    def add(
        self,
        case: Case,
        files: Mapping[str, bytes | Path],
        is_same: Callable[[Case], bool] = lambda _: False,
        taken: Container[str] = (),
    ) -> Case:
        """Saves a case, unless another run has just saved one for the same cause. Returns whichever stands for it."""
        with self._locked():
            if case.is_pending and (self.folder / case.name / CASE_FILE).exists():
                saved = read_case(self.folder / case.name)
                return self.edit(case) if (saved.stage, case.stage) == (Stage.RAW, Stage.ISOLATED) else saved
            unseen = () if case.is_pending else (name for name in self._names() if name not in self._seen)
            if twin := next(filter(is_same, (read_case(self.folder / name) for name in unseen)), None):
                return twin
            names = (case.name if number == 1 else f"{case.name}-{number}" for number in count(1))
            free = (name for name in names if name not in taken and not (self.folder / name).exists())
            case = replace(case, name=next(free))
            with self._staging() as staging:
                # Most pending cases are gone within a second, so they are not worth waiting for the disk.
                write_folder(staging, {**files, CASE_FILE: case.to_json()}, durable=not case.is_pending)
                staging.rename(self.folder / case.name)
            self._seen.update([] if case.is_pending else [case.name])
        return case

    def edit(self, case: Case) -> Case:
        write_atomically(self.folder / case.path / CASE_FILE, case.to_json())
        return case

    def improve(self, case: Case) -> None:
        """Edits a case, unless someone has accepted or deleted it meanwhile."""
        with self._locked():
            if (self.folder / case.name).exists() and read_case(self.folder / case.name).status == Status.NEW:
                self.edit(case)

    def renew(self, case: Case, files: Mapping[str, bytes]) -> None:
        """Replaces these files of a saved case."""
        example = {name: data for name, data in files.items() if name.startswith(ORDINARY)}
        if example or not (case.ordinary and case.ordinary.detail):
            shutil.rmtree(self.folder / case.path / ORDINARY, ignore_errors=True)
        write_folder(self.folder / case.path, example, durable=False)
        for name in sorted(files.keys() - example.keys()):
            write_atomically(self.folder / case.path / name, files[name])
        self.edit(case)

    def file_under(self, case: Case, lead: Case) -> Case:
        """Moves a case, and any forms of its own, into the entry of another."""
        source, forms = self.folder / case.path, self.folder / lead.name / FORMS
        with self._locked():
            forms.mkdir(exist_ok=True)
            for folder in (*source.glob(f"{FORMS}/*"), source):
                folder.rename(forms / folder.name)
            shutil.rmtree(forms / case.name / FORMS, ignore_errors=True)
            return self.edit(replace(case, entry=lead.name))

    def attach(self, case: Case, files: Mapping[str, bytes | Path]) -> None:
        write_folder(self.folder / case.name, files)

    def delete(self, name: str) -> None:
        with self._locked(), self._staging() as staging:
            (self.folder / name).rename(staging)

    def withdraw(self, name: str) -> bool:
        """Removes a case that others have replaced, unless someone has accepted it. Says whether it is gone."""
        with self._locked(), self._staging() as staging:
            folder = self.folder / name
            if folder.exists() and read_case(folder).status == Status.NEW:
                folder.rename(staging)
                (staging / CASE_FILE).unlink()
            return not folder.exists()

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
