"""How many subtle faults opdiff catches within 20 CPU-seconds of fuzzing each one's operator.

The faulty runtime is the engine itself with one fault, so every catch is that fault's. It never raises: where the
fault would make a node invalid it gives the right result, so only wrong results count.

    python benchmarks/planted.py [--seed N] [--seconds S] [WORD...]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from faults import FAULTS, Fault

from opdiff.engine.evaluate import evaluate_node
from opdiff.engine.example import Example, declared_type
from opdiff.engine.ir.graph import Node
from opdiff.engine.numerics.tensor import Value, from_plain, to_plain
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import generate
from opdiff.harness.judging.compare import compare
from opdiff.harness.running.config import Config
from opdiff.harness.running.fuzz.scheduler import FixedScheduler

BATCH = 16


def is_caught(fault: Fault, example: Example) -> bool:
    """Judges each node of the operator as `opdiff fuzz` does: from its own inputs, by the radius of its outputs."""
    for node in (node for node in example.model.graph.nodes if node.op == fault.op):
        for values in example.values:
            with suppress(Exception), np.errstate(all="ignore"):
                if _strays(fault, node, example, values):
                    return True
    return False


def _strays(fault: Fault, node: Node, example: Example, values: dict[str, Value]) -> bool:
    def evaluated(node: Node, inputs: list[Any]) -> list[Value]:
        given = zip(node.inputs, inputs)
        scope = {name: from_plain(plain, declared_type([values[name]])) for name, plain in given if name}
        return evaluate_node(node, example.model, scope)

    inputs = [to_plain(values[name]) if name else None for name in node.inputs]
    actual = fault.compute(node, inputs, lambda *call: [to_plain(value) for value in evaluated(*call)])
    triples = zip(node.outputs, evaluated(node, inputs), actual)
    return any(compare(expected, got).verdict.is_finding for name, expected, got in triples if name)


def hunt(fault: Fault, seed: int, goes_on: Callable[[int], bool]) -> int | None:
    """The number of examples that it took, on the schedule of `opdiff fuzz --op OP --examples N`."""
    schedule = FixedScheduler(Config(ops=[fault.op], examples=10**9, seed=seed), Scope())
    tried = 0
    while goes_on(tried):
        for example in generate(schedule.recipes(tried, BATCH), Scope()):
            tried += 1
            if isinstance(example, Example) and is_caught(fault, example):
                return tried
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the faults whose description holds one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    planted, caught, times = Counter[str](), Counter[str](), []
    for fault in (each for each in FAULTS if not arguments.words or any(w in str(each) for w in arguments.words)):
        start = time.process_time()
        examples = hunt(fault, arguments.seed, lambda _, start=start: time.process_time() - start < arguments.seconds)
        times.append(time.process_time() - start)
        planted[fault.kind] += 1
        caught[fault.kind] += examples is not None
        print(f"{times[-1]:5.1f} s  {examples or 'MISSED':>6}  {fault}", flush=True)
    for kind in planted:
        print(f"{kind}: {caught[kind]} of {planted[kind]}")
    print(f"caught {caught.total()} of {planted.total()}; median {np.median(times):.2f} CPU-seconds")


if __name__ == "__main__":
    main()
