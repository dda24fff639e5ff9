"""What a runtime says only in its log."""

import os
import tempfile
from collections.abc import Callable


def logged(action: Callable[[], object]) -> str:
    """What native code writes to standard output and error meanwhile. If it crashes, its last words are lost."""
    with tempfile.TemporaryFile() as log:
        saved = {stream: os.dup(stream) for stream in (1, 2)}
        for stream in saved:
            os.dup2(log.fileno(), stream)
        try:
            action()
        finally:
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
        log.seek(0)
        return log.read().decode(errors="replace")
