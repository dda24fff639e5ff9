"""How many generated models of standard operators pass onnx's full check, and why the others do not.

python benchmarks/validity.py [--examples N] [--seed N]
"""

import argparse
import re
from collections import Counter

import onnx

from opdiff.engine.example import Example
from opdiff.engine.ir.signatures import standard_ops
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import generate
from opdiff.harness.running.config import Config
from opdiff.harness.running.fuzz.scheduler import Schedule


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--examples", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    schedule = Schedule(Config(examples=arguments.examples, seed=arguments.seed), Scope())
    standard, checked, refusals = {*standard_ops(), "opdiff::Roll"}, 0, Counter[str]()
    for number in range(arguments.examples):
        [example] = generate(schedule.recipes(number, 1), Scope())
        if isinstance(example, Exception):
            raise example
        if isinstance(example, Example) and standard.issuperset(example.model.ops):
            checked += 1
            try:
                onnx.checker.check_model(example.proto, full_check=True)
            except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
                refusals[re.sub(r"-?\d+", "N", str(error).splitlines()[0])[:220]] += 1
    for reason, count in refusals.most_common():
        print(f"{count:5}  {reason}")
    print(f"{checked - refusals.total()} of {checked} pass: {1 - refusals.total() / checked:.2%}")


if __name__ == "__main__":
    main()
