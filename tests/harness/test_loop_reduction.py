"""A wrong number of passes gives one case for each verdict, whatever the Loop's body computes."""

import numpy as np
import onnx
import pytest

from opdiff.engine.example import complete
from opdiff.engine.ir.proto import from_proto
from opdiff.harness.baseline.features import features_of
from opdiff.harness.budget import UNLIMITED
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.verdicts import overall
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reducing.predicate import Predicate
from opdiff.harness.reducing.search import reduce
from opdiff.harness.triage.generalize import Generalization


def loop(step, cond='""', size=2):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 25]>
        g (int64 n, float[{size}] x, bool go) => (float[?] y) {{
        y = Loop(n, {cond}, x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) <int64 one = {{1}}> {{
            limit = Identity(one) d = Less(i, limit) w = {step} }}> }}""")
    return complete(from_proto(model), [{"n": np.array(5), "x": np.full(size, 3, np.float32), "go": np.array(True)}])


def obeys_the_body(example):
    """The judgement on a runtime that takes a missing cond input for a true one."""
    proto = onnx.ModelProto.FromString(example.serialized)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "true"))
    for node in proto.graph.node:
        if node.op_type == "Loop" and not node.input[1]:
            node.input[1] = "true"
    actual = complete(from_proto(proto), example.steps).expected()
    pairs = zip(example.model.graph.outputs, actual)
    return overall([compare(example.values[0][name], each) for name, each in pairs])


class Obedient:
    workers = Workers()

    def run(self, name, example, **_):
        return Observation(name, example, obeys_the_body(example))


def predicate(example):
    return Predicate(Obedient(), Observation("loops:run", example, obeys_the_body(example)))


def reduced(example):
    return reduce(predicate(example).original, predicate(example).fails_alike, UNLIMITED)


def signature_of(example):
    return Generalization(predicate(example), UNLIMITED).signature()


@pytest.mark.parametrize(
    ("first", "second"), [("Add(v, x)", "Mul(v, x)"), ("Concat<axis=0>(v, x)", "Concat<axis=0>(v, v)")]
)
def test_other_bodies_reduce_to_the_same_case(first, second):
    case, other = reduced(loop(first)), reduced(loop(second, size=3))
    [body] = case.example.model.graph.nodes[0].subgraphs
    assert [node.op for node in body.nodes] == ["Less", "Identity"]
    signature = signature_of(case.example)
    assert signature.shows_in(other) and signature.trigger_in(features_of(other.example)) is not None


def test_a_case_without_cond_excuses_no_loop_that_has_one():
    example = loop("Add(v, x)")
    signature = signature_of(example)
    assert signature.trigger_in(features_of(example)) is not None
    assert signature.trigger_in(features_of(loop("Add(v, x)", cond="go"))) is None
