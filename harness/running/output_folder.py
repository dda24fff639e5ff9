"""The folder that a command reports in."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ..files import ensure_writable


@contextmanager
def output_folder(chosen: str) -> Iterator[Path]:
    """Yields the chosen folder, or a new one in ./reports, which is removed if it stays empty."""
    ensure_writable(Path(chosen or "reports"))
    if chosen:
        yield Path(chosen)
        return
    folder = Path(tempfile.mkdtemp(prefix=datetime.now().strftime("%Y%m%d-%H%M%S-"), dir="reports"))
    folder.chmod(folder.parent.stat().st_mode)
    try:
        yield folder
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
