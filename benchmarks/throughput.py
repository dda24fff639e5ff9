"""What an example costs, from generation to verdict on onnxruntime, with every process's CPU time counted.

Single nodes are set against bare onnxruntime, loading and running the same models in this process. Graphs are set
against NNSmith if `--nnsmith` names a Python that has it. Only distinct examples count, and start-up does not.

    python benchmarks/throughput.py [--examples N] [--nnsmith PYTHON]
"""

import argparse
import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")

import psutil

from opdiff.engine.example import Example
from opdiff.generators.scope import Scope
from opdiff.harness.judging.workers import Workers
from opdiff.harness.running.config import Config
from opdiff.harness.running.fuzz.batch import Batch
from opdiff.harness.running.fuzz.scheduler import FixedScheduler
from opdiff.harness.running.fuzz.search import search
from opdiff.harness.running.job import Context, Job
from opdiff.oracles import wire
from opdiff.oracles.adapters import onnxruntime_
from opdiff.oracles.process import Answer

TARGET = "onnxruntime"


def cpu_seconds() -> float:
    """Of this process and all below it, the dead included."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


class Spy(Workers):
    """It keeps each example that the target is asked about, with the kind of its failure."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: dict[Example, str] = {}

    def ask(self, name: str, example: Example, *more: Any, **options: Any) -> Answer:
        answer = super().ask(name, example, *more, **options)
        self.seen[example] = answer.failure
        return answer


def fuzz(spy: Spy, config: Config, count: int) -> tuple[float, dict[Example, str]]:
    """Returns the CPU time and the distinct examples. Failures are not triaged."""
    job, spy.seen = Job(config), {}
    job.workers, job.save = spy, lambda _: None
    scope = Scope(max_opset=spy.worker(TARGET).max_opset)
    recipes, start = FixedScheduler(config, scope).recipes(0, count), cpu_seconds()
    while recipes:
        recipes = search(Batch(scope, Context([TARGET]), recipes), job).unfinished
    seconds = cpu_seconds() - start
    distinct = {(each.serialized, wire.pack(each.steps)): each for each in spy.seen}
    return seconds, {each: spy.seen[each] for each in distinct.values()}


def bare(examples: list[Example]) -> float:
    start = time.process_time()
    for example in examples:
        with suppress(Exception):
            run = onnxruntime_.load(example.serialized)
            for feeds in example.steps:
                run(feeds)
    return time.process_time() - start


def compare_nodes(spy: Spy, ops: list[str], count: int) -> None:
    seconds, verdicts = fuzz(spy, Config(families=["node"], ops=ops), count)
    examples = [each for each, verdict in verdicts.items() if verdict not in ("crash", "timeout")]
    bare(examples[:200])
    baseline, models = bare(examples), len({each.serialized for each in examples})
    print(
        f"{', '.join(ops) or 'all operators'}: "
        f"{len(examples)} examples of {models} models, "
        f"{len(examples) / seconds:.0f} per CPU-second; bare onnxruntime {len(examples) / baseline:.0f}; "
        f"opdiff costs {seconds / baseline:.1f}×"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--examples", type=int, default=5000)
    parser.add_argument("--nnsmith", metavar="PYTHON")
    arguments = parser.parse_args()
    onnxruntime_.ort.set_default_logger_severity(4)
    with Spy() as spy:
        # This warms the caches, as the first half minute of a run does.
        fuzz(spy, Config(families=["node"], seed=1), arguments.examples // 2)
        compare_nodes(spy, [], arguments.examples)
        compare_nodes(spy, ["Add", "MatMul", "Softmax"], arguments.examples // 4)
        seconds, graphs = fuzz(spy, Config(families=["graph"]), arguments.examples // 10)
    pace = sum(len(each.model.graph.nodes) for each in graphs if not graphs[each]) / seconds
    print(f"graphs: {pace:.0f} nodes run per CPU-second")
    if arguments.nnsmith:
        command = [arguments.nnsmith, str(Path(__file__).with_name("nnsmith_pace.py"))]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
        print(f"NNSmith: {theirs:.0f} nodes per CPU-second; opdiff does {pace / theirs:.1f} times that")


if __name__ == "__main__":
    main()
