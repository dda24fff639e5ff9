"""Counts the onnxruntime rewrites that fire on generated graphs.

A graph transformer says so in the log. A rule does not, so it fired if disabling it alone changes the optimized model.
Constant folding is off for that test, as it would do some rules' work in their place.
"""

import argparse
import os
import random
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime as ort

from opdiff.engine.example import Example
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.generators.strategies import families
from opdiff.oracles.adapters.logs import logged
from opdiff.oracles.adapters.onnxruntime_passes import RULES

# onnxruntime's rewrite rules, then its graph transformers for the CPU, by the names that `disabled_optimizers` takes.
REWRITES = """
    EliminateIdentity EliminateSlice EliminateDropout UnsqueezeElimination ExpandElimination CastElimination
    PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion
    ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
    ReluQuantRewrite

    DoubleQDQPairsRemover ConstantSharing CommonSubexpressionElimination ConstantFolding MatMulAddFusion ReshapeFusion
    SliceConcatToSpaceToDepthFusion GeluFusionL1 GeluFusionL2 LayerNormFusionL1 LayerNormFusionL2
    QDQPropagationTransformer WeightBiasQuantization WhereDummyDq TransposeOptimizer QDQS8ToU8Transformer
    QDQSelectorActionTransformer GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion
    ConvActivationFusion SimplifiedLayerNormFusion AttentionFusion EmbedLayerNormFusion GatherSliceToSplitFusion
    GatherToSliceFusion MatmulTransposeFusion BiasGeluFusion GroupQueryAttentionFusion SkipLayerNormFusion
    BiasSkipLayerNormFusion FastGeluFusion QuickGeluFusion SwiGluFusion BiasSoftmaxFusion BiasDropoutFusion
    MatMulScaleFusion MatMulActivationFusion MatMulNBitsFusion QDQFinalCleanupTransformer NchwcTransformer
    NhwcTransformer ConvAddActivationFusion
""".split()  # noqa: SIM905
ENOUGH = 3
"""A rewrite that has fired on this many models is not looked for again."""


def outline(model: bytes, disabled: Sequence[str] = (), log_level: int = 4) -> tuple[Counter[str], int] | None:
    """The nodes and the number of constants after loading, without any names. None if the model does not load."""
    ort.set_default_logger_severity(4)
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        options.intra_op_num_threads, options.log_severity_level = 1, log_level
        try:
            ort.InferenceSession(model, options, disabled_optimizers=list(disabled), enable_fallback=False)
        except Exception:
            return None
        graph = onnx.load(options.optimized_model_filepath).graph
    return Counter(f"{node.domain}:{node.op_type}/{len(node.input)}" for node in graph.node), len(graph.initializer)


def fired(model: bytes, candidates: Sequence[str]) -> list[str] | None:
    """Those of the candidates that fire, or None if the model is not rewritten at all."""
    named = set(re.findall(r"GraphTransformer (\w+) modified: 1", logged(lambda: outline(model, log_level=1))))
    if not any(name in REWRITES or name.endswith("RuleBasedTransformer") for name in named):
        return None
    optimized = outline(model, ["ConstantFolding"])

    def search(names: Sequence[str]) -> list[str]:
        if not names or outline(model, ["ConstantFolding", *names]) in (None, optimized):
            return []
        return list(names) if len(names) == 1 else search(names[: len(names) // 2]) + search(names[len(names) // 2 :])

    return [name for name in candidates if name in named] + search([name for name in candidates if name in RULES])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", default="pattern")
    parser.add_argument("--examples", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    focuses = random.Random(arguments.seed).choices(families()[arguments.family].focuses(Scope()), k=arguments.examples)
    recipes = [Recipe(arguments.family, focus, arguments.seed, number) for number, focus in enumerate(focuses)]
    examples = [example for example in generate(recipes, Scope()) if isinstance(example, Example)]
    found: dict[str, list[int]] = {name: [] for name in REWRITES}
    rewritten, pool = 0, ProcessPoolExecutor(1)
    for number, example in enumerate(examples, 1):
        try:
            names = pool.submit(fired, example.serialized, [n for n in found if len(found[n]) < ENOUGH]).result()
        except BrokenProcessPool:  # Some valid models kill onnxruntime as it loads them.
            names, pool = None, ProcessPoolExecutor(1)
        rewritten += names is not None
        for name in names or ():
            found[name].append(number)
    pool.shutdown()
    seen = {name: numbers for name, numbers in found.items() if numbers}
    for name, numbers in sorted(seen.items(), key=lambda item: item[1]):
        print(f"{name:36} fired on examples {', '.join(map(str, numbers))}")
    print("Not seen:", ", ".join(name for name in found if name not in seen))
    print(
        f"onnxruntime {ort.__version__} rewrote {rewritten} of {len(examples)} models of the {arguments.family} family"
    )
    print(f"{len(seen)} distinct rewrites fired, of {len(found)} looked for")


if __name__ == "__main__":
    main()
