from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.verdicts import Judgement, Verdict, overall
from opdiff.oracles.adapters import triton_


def judge(example):
    try:
        run = triton_.load(example.proto.SerializeToString())
        outputs = [run(feeds) for feeds in example.steps]
    except NotImplementedError as error:
        return Judgement(Verdict.UNSUPPORTED, str(error))
    names = example.model.graph.outputs
    return overall(
        [compare(values[name], got) for values, step in zip(example.values, outputs) for name, got in zip(names, step)]
    )


def generated(family, op, count):
    return [example for example in generate([Recipe(family, op, 0, n) for n in range(count)], Scope()) if example]
