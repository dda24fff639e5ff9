"""Runs each script that is named, in a fork of a process that cannot import opdiff. Prints how each ended, as JSON."""

import json
import os
import runpy
import sys
import tempfile

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
sys.modules["opdiff"] = None

import onnx  # noqa: E402, F401
import onnxruntime  # noqa: E402, F401


def ending(script):
    """The signal, the type of the exception, or "passed"."""
    with tempfile.TemporaryFile() as said:
        if not (child := os.fork()):
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            try:
                runpy.run_path(script, run_name="__main__")
            except BaseException as error:
                os.write(said.fileno(), f"{type(error).__name__}: {error}".encode())
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return f"status {status}" if status else os.pread(said.fileno(), 2000, 0).decode(errors="replace") or "passed"


if __name__ == "__main__":
    if any("torch" in os.path.basename(os.path.dirname(each)) for each in sys.argv[1:]):
        import torch  # noqa: F401
    print(json.dumps(list(map(ending, sys.argv[1:]))))
