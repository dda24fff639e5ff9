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
from opdiff.harness.baseline.known import Known
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.verdicts import PASSED, Judgement
from opdiff.harness.running.bench import Bench
from opdiff.harness.running.explorer import explore
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.pools import collect_seldom
from opdiff.harness.running.schedule import Schedule
from opdiff.harness.running.shard import Shard
from opdiff.harness.running.support import Support
from opdiff.oracles import wire
from opdiff.oracles.adapters import onnxruntime_

TARGET = "onnxruntime"
BATCH = 500


def cpu_seconds() -> float:
    """Of this process and all below it, the dead included."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


class Spy(Judge):
    """It keeps the examples that got a verdict, and calls each failure a pass: triage is no part of a verdict."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: dict[Example, str] = {}

    def verdict(self, name: str, example: Example, *more: Any, **options: Any) -> Judgement:
        judgement = super().verdict(name, example, *more, **options)
        self.seen[example] = judgement.verdict
        return PASSED if judgement.verdict.is_finding else judgement


def fuzz(bench: Bench, plan: Plan, count: int, support: Support | None = None) -> tuple[float, dict[Example, str]]:
    """The CPU time, and each distinct example with its verdict. With `support`, it draws as a timed run does."""
    bench.plan, bench.judge.seen = plan, {}
    scope = Scope(max_opset=bench.judge.worker(TARGET).max_opset)
    schedule, start = Schedule(plan, scope), cpu_seconds()
    for first in range(0, count, BATCH):
        lessons = {TARGET: support.lessons} if support else {}
        recipes = schedule.recipes(first, BATCH)
        while recipes:
            explored = explore(bench, Shard(scope, [TARGET], Known(), recipes, support=lessons))
            recipes = explored.unfinished
            (support or Support()).learn(explored.support[TARGET])
            schedule.steering.learn(explored.arms)
    seconds = cpu_seconds() - start
    distinct = {(each.serialized, wire.pack(each.steps)): each for each in bench.judge.seen}
    return seconds, {each: bench.judge.seen[each] for each in distinct.values()}


def bare(examples: list[Example]) -> float:
    start = time.process_time()
    for example in examples:
        with suppress(Exception):
            run = onnxruntime_.load(example.serialized)
            for feeds in example.steps:
                run(feeds)
    return time.process_time() - start


def compare_nodes(bench: Bench, ops: list[str], count: int, *, is_timed: bool) -> None:
    seconds, verdicts = fuzz(bench, Plan(families=["node"], ops=ops, examples=None if is_timed else count), count)
    examples = [each for each, verdict in verdicts.items() if verdict not in ("crash", "timeout")]
    bare(examples[:200])
    baseline, models = bare(examples), len({each.serialized for each in examples})
    print(
        f"{', '.join(ops) or 'all operators'}, with {'--time' if is_timed else '--examples'}: "
        f"{len(examples)} examples of {models} models, "
        f"{len(examples) / seconds:.0f} per CPU-second; bare onnxruntime {len(examples) / baseline:.0f}; "
        f"opdiff costs {seconds / baseline:.1f}×"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--examples", type=int, default=20000)
    parser.add_argument("--nnsmith", metavar="PYTHON")
    arguments = parser.parse_args()
    onnxruntime_.ort.set_default_logger_severity(4)
    collect_seldom()
    bench, support = Bench(Plan()), Support()
    with Spy() as bench.judge:
        # This also warms the caches, as the first half minute of a run does.
        fuzz(bench, Plan(families=["node"], seed=1), arguments.examples // 2, support)
        compare_nodes(bench, [], arguments.examples, is_timed=False)
        compare_nodes(bench, [], arguments.examples // 2, is_timed=True)
        compare_nodes(bench, ["Add", "MatMul", "Softmax"], arguments.examples // 4, is_timed=False)
        seconds, graphs = fuzz(bench, Plan(families=["graph"]), arguments.examples // 10, support)
    pace = sum(len(each.model.graph.nodes) for each in graphs) / seconds
    refused = sum(verdict == "unsupported" for verdict in graphs.values()) / len(graphs)
    print(f"graphs: {len(graphs)} distinct, {refused:.1%} unsupported, {pace:.0f} nodes per CPU-second")
    if arguments.nnsmith:
        command = [arguments.nnsmith, str(Path(__file__).with_name("nnsmith_pace.py"))]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
        print(f"NNSmith: {theirs:.0f} nodes per CPU-second; opdiff does {pace / theirs:.1f} times that")


if __name__ == "__main__":
    main()
