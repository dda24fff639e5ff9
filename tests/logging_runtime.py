"""A runtime that commits the faults which faults.json lists, and writes each into the file `log` first.

A fault is an operator, a way to fail, and the occasion on which it strikes.
"""

import json
import os
import signal
import time
from itertools import count
from pathlib import Path

import numpy as np
import toy_runtime

calls = count(1)


def _is_due(occasion, op, x, call):
    mark = Path(f"struck-{op}")
    if occasion == "once" and call > 5 and not mark.exists():
        mark.touch()
        return True
    # Generators hardly ever draw what the reducer ends with, or the sizes at which a case is generalized.
    is_plainest = x.shape == (1,) and x[0] == 1
    return {"always": True, "warm": call > 8, "large": x.size >= 1024, "in triage": is_plainest}.get(occasion, False)


def run(model, feeds):
    outputs, call = toy_runtime.right(model, feeds), next(calls)
    for op, kind, occasion in json.loads(Path("faults.json").read_text()):
        if (
            model.graph.node[0].op_type == op
            and outputs[0].size
            and _is_due(occasion, op, [*feeds.values(), *outputs][0], call)
        ):
            with Path("log").open("a") as log:
                print(op, kind.removeprefix("slow "), os.getppid(), file=log)
            if kind == "crash":
                os.kill(os.getpid(), signal.SIGSEGV if op == "Floor" else signal.SIGBUS)
            if kind == "error":
                raise RuntimeError("too low" if op == "Floor" else "too high")
            time.sleep({"timeout": 10**6, "slow shape": 0.05}.get(kind, 0))
            return [np.full_like(outputs[0], 0.5) if kind == "value" else np.asarray(outputs[0])[None]]
    return outputs
