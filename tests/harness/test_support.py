"""A timed run learns what a target lacks, and draws inside the rest."""

import numpy as np
import pytest

from opdiff.engine.ir.graph import element_type
from opdiff.engine.numerics.tensor import type_of
from opdiff.generators.scope import Scope, is_among
from opdiff.generators.seeded import Recipe
from opdiff.harness.baseline.known import Known
from opdiff.harness.running.drawing import Drawer
from opdiff.harness.running.shard import Shard, cell_of
from opdiff.harness.running.support import Lessons, Support

ERF = ("Erf", 13, "float64")


def learned(*rows):
    support = Support()
    for form, outcome, count in rows:
        support.learn({(form, outcome): count})
    return support


def test_refusals_rule_a_form_out_until_it_runs_once():
    assert not learned((ERF, "refused", 1)).lessons.lacking
    support = learned((ERF, "refused", 2))
    assert is_among(ERF, support.lessons.lacking) and not is_among(("Erf", 13, "float32"), support.lessons.lacking)
    support.learn({(ERF, "failed"): 1})
    assert not support.lessons.lacking


def test_a_dtype_is_ruled_out_by_many_operators_and_not_by_one():
    other = ("Sin", 7, "bfloat16")
    assert not is_among(other, learned((("Erf", 13, "bfloat16"), "refused", 50)).lessons.lacking)
    assert is_among(other, learned(*(((f"Op{n}", 1, "bfloat16"), "refused", 1) for n in range(8))).lessons.lacking)


@pytest.mark.parametrize("spoilt", [None, b"", b"[[1]]", b'{"a": 1}', b"\xff"])
def test_it_is_remembered_and_a_spoilt_file_is_only_forgotten(tmp_path, spoilt):
    learned((ERF, "refused", 2)).remember(path := tmp_path / "new" / "file.json")
    if spoilt is not None:
        path.write_bytes(spoilt)
    (support := Support()).recall(path)
    assert is_among(ERF, support.lessons.lacking) == (spoilt is None)


def test_graphs_keep_clear_of_it_and_a_few_single_nodes_try_again():
    lacking = frozenset([("", 0, "float32"), ("Add", 0, "")])
    drawer = Drawer(Shard(Scope(), ["t"], Known(), [], support={"t": Lessons(lacking, frozenset())}), [], 1)

    def drawn(family):
        return list(filter(None, (drawer.draw(Recipe(family, "Neg", 0, n)).example for n in range(120))))

    def has_float32(example):
        operands = (node.inputs[0] for node in example.model.graph.nodes if node.op == "Neg")
        return any(element_type(type_of(example.values[0][name])).dtype == np.float32 for name in operands)

    graphs = drawn("graph")
    assert len(graphs) > 100 and not any("Add" in each.model.ops or has_float32(each) for each in graphs)
    assert 0 < sum(map(has_float32, drawn("node"))) < 15


def test_once_an_operator_is_refused_graphs_mostly_keep_to_the_forms_that_have_run():
    support = learned((("Neg", 13, "bfloat16"), "refused", 1), (("Neg", 13, "int32"), "passed", 1))
    doubted = [
        name
        for name in ("float32", "int32", "int8", "bfloat16")
        if is_among(("Neg", 13, name), support.lessons.doubtful)
    ]
    assert doubted == ["int8", "bfloat16"] and not is_among(("Abs", 13, "int8"), support.lessons.doubtful)
    drawer = Drawer(Shard(Scope(min_opset=13), ["t"], Known(), [], support={"t": support.lessons}), [], 1)

    def share_of_others(family):
        drawn = filter(None, (drawer.draw(Recipe(family, "Neg", 0, n)).example for n in range(200)))
        dtypes = [cell_of(e, node)[2] for e in drawn for node in e.model.graph.nodes if node.op == "Neg"]
        return sum(name not in ("float32", "int32") for name in dtypes) / len(dtypes)

    assert 0 < share_of_others("graph") < 0.15 and share_of_others("node") > 0.4
    support.learn({(("Neg", 13, "int8"), "passed"): 1})
    assert not is_among(("Neg", 13, "int8"), support.lessons.doubtful)
