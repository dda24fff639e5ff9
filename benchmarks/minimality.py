"""How small the accepted cases are, and how many there are for each cause. Cases with one reason have one cause.

python benchmarks/minimality.py [CASES_DIR]
"""

import sys
from pathlib import Path
from statistics import median

from opdiff.engine.numerics.tensor import Tensor
from opdiff.harness.baseline.case import Status
from opdiff.harness.baseline.replay import open_saved
from opdiff.harness.baseline.store import Store


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else "cases")
    cases = [case for case in Store(folder).cases() if case.status == Status.ACCEPTED]
    nodes, elements = [], []
    for example in (open_saved(folder / case.name).example for case in cases):
        graph = example.model.graph
        operands = [example.values[0][name] for name in (*graph.inputs, *graph.initializers)]
        nodes.append(len(graph.nodes))
        elements.append(sum(each.size for each in operands if isinstance(each, Tensor)))
    causes = len({case.reason for case in cases})
    per_operator = len({(case.reason, *sorted(case.ops)) for case in cases})
    print(f"median case: {median(nodes):g} nodes, {median(elements):g} elements in inputs and constants")
    print(f"{len(cases)} cases for {causes} causes: {len(cases) / causes:.2f} each")
    print(f"{len(cases) / per_operator:.2f} each if a cause counts once for each operator that it strikes")


if __name__ == "__main__":
    main()
