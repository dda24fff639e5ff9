"""Runs scripts, each in a fork of a process that cannot import opdiff, and says how each ended."""

import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile


def endings(scripts, cwd=None):
    command = [sys.executable, __file__, *scripts]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, check=True).stdout)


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
    sys.modules["opdiff"] = None
    # Once, where there are many.
    for runtime in ("onnx", "onnxruntime", "torch") if len(sys.argv) > 10 else ():
        importlib.import_module(runtime)
    print(json.dumps(list(map(ending, sys.argv[1:]))))
