"""A folder for a runtime that reads its model from a path."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Named before the worker forks, so that each process clears up after a predecessor that crashed.
_SCRATCH = Path(tempfile.gettempdir()) / f"opdiff-{uuid.uuid4().hex}"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    shutil.rmtree(_SCRATCH, ignore_errors=True)
    _SCRATCH.mkdir(mode=0o700)
    try:
        yield _SCRATCH
    finally:
        shutil.rmtree(_SCRATCH, ignore_errors=True)
