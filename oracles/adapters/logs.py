"""What a runtime says only in its log."""

import os
import tempfile
from collections.abc import Callable


def logged(action: Callable[[], object]) -> str:
    """What native code writes to standard error meanwhile. If it crashes, its last words are lost."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            action()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        return log.read().decode(errors="replace")
