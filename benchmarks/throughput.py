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

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")

import psutil

from opdiff.engine.example import Example
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import generate
from opdiff.harness.judging.judge import Judge
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.schedule import Schedule
from opdiff.harness.triage.sharpening import node_by_node
from opdiff.oracles import wire
from opdiff.oracles.adapters import onnxruntime_

TARGET = "onnxruntime"
BATCH = 32


def cpu_seconds() -> float:
    """Of this process and all below it, the dead included."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def fuzz(judge: Judge, family: str, first: int, count: int) -> tuple[float, list[Example]]:
    """The CPU time, and the examples that did not kill onnxruntime. Reducing a failure is no part of a verdict."""
    scope = Scope(max_opset=judge.worker(TARGET).max_opset)
    schedule = Schedule(Plan(families=[family], examples=first + count), scope)
    examples = []
    start = cpu_seconds()
    for number in range(first, first + count, BATCH):
        for example in generate(schedule.recipes(number, BATCH), scope):
            if isinstance(example, Example):
                verdict = judge.verdict(TARGET, example).verdict
                if family == "graph" and verdict in ("pass", "inconclusive"):
                    any(node_by_node(judge, TARGET, example))
                examples += [example] * (verdict not in ("crash", "timeout"))
    return cpu_seconds() - start, examples


def distinct(examples: list[Example]) -> list[Example]:
    return list({(each.serialized, wire.pack(each.steps)): each for each in examples}.values())


def bare(examples: list[Example]) -> float:
    start = time.process_time()
    for example in examples:
        with suppress(Exception):
            run = onnxruntime_.load(example.serialized)
            for feeds in example.steps:
                run(feeds)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--examples", type=int, default=4000)
    parser.add_argument("--nnsmith", metavar="PYTHON")
    arguments = parser.parse_args()
    onnxruntime_.ort.set_default_logger_severity(4)
    with Judge() as judge:
        fuzz(judge, "node", 10**6, 640)
        seconds, nodes = fuzz(judge, "node", 0, arguments.examples)
        graph_seconds, graphs = fuzz(judge, "graph", 0, arguments.examples // 4)
    nodes, graphs = distinct(nodes), distinct(graphs)
    bare(nodes[:200])
    baseline = bare(nodes)
    print(f"single nodes: {len(nodes)} distinct, {len(nodes) / seconds:.0f} per CPU-second")
    print(f"bare onnxruntime: {len(nodes) / baseline:.0f} per CPU-second; opdiff costs {seconds / baseline:.1f}×")
    pace = sum(len(each.model.graph.nodes) for each in graphs) / graph_seconds
    print(f"graphs: {len(graphs)} distinct, {pace:.0f} nodes per CPU-second")
    if arguments.nnsmith:
        command = [arguments.nnsmith, str(Path(__file__).with_name("nnsmith_pace.py"))]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
        print(f"NNSmith: {theirs:.0f} nodes per CPU-second; opdiff does {pace / theirs:.1f} times that")


if __name__ == "__main__":
    main()
