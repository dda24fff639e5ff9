"""A timed run meets every operator early, and then goes where the news is."""

from collections import Counter
from random import Random

import numpy as np
from in_process import example

from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.reducing.edits.drafts import room_for
from opdiff.harness.reducing.edits.neighbours import resized
from opdiff.harness.running.novelty import Novelty
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.schedule import Schedule
from opdiff.harness.running.shard import ArmResult, cell_of


def arms(schedule, count, size=50):
    return Counter(each[:2] for first in range(0, count, size) for each in schedule.recipes(first, size))


def test_no_operator_comes_a_third_time_before_all_have_come():
    drawn = arms(schedule := Schedule(Plan(families=["node"], seconds=60), Scope()), 500)
    assert {op.rpartition("::")[2] for _, op in drawn} == set(schedule.ops) and max(drawn.values()) <= 3


def test_news_draws_time_and_refusals_and_cost_lose_it():
    schedule = Schedule(Plan(families=["node"], ops=["Abs", "Pad", "Neg", "Exp"], seconds=60), Scope())
    usual = {"examples": 100, "judged": 100, "seconds": 0.1, "news": 20}
    changes = {"Abs": {}, "Pad": {"news": 300}, "Neg": {"judged": 10}, "Exp": {"seconds": 10}}
    schedule.steering.learn({("node", op): ArmResult(**usual | each) for op, each in changes.items()})
    drawn = {op: count for (_, op), count in arms(schedule, 2000).items()}
    assert drawn["Pad"] > 2 * drawn["Abs"] and drawn["Abs"] > 1.3 * drawn["Exp"] and drawn["Abs"] > 5 * drawn["Neg"] > 0


def test_graphs_get_more_as_single_nodes_run_out_of_news():
    schedule = Schedule(Plan(families=["node", "graph"], ops=["Abs"], seconds=60), Scope())
    before = arms(schedule, 1000)["graph", "Abs"]
    schedule.steering.learn({("node", "Abs"): ArmResult(examples=500, judged=500)})
    assert arms(schedule, 1000)["graph", "Abs"] > 3 * before > 0


def test_an_operator_with_many_settings_stays_new_for_longer():
    def late_news(op):
        novelty, examples = Novelty(), generate([Recipe("node", op, 0, n) for n in range(120)], Scope())
        cells = [[cell_of(each, node) for node in each.model.graph.nodes] for each in examples]
        return sum([novelty.of(("node", op), *pair) for pair in zip(examples, cells)][60:])

    assert late_news("Resize") > 4 * late_news("Abs") > 0


def test_no_neighbour_is_drafted_far_larger_than_its_origin():
    signature = "(float[2,2,2,2] x) => (float[2,2,2,2] y) { y = Neg(x) }"
    origin = example(signature, x=np.ones((2, 2, 2, 2), "f"))
    sizes = [draft.steps[0]["x"].size for seed in range(60) for draft in resized(origin, Random(seed))]
    assert 1000 < max(sizes) <= room_for(origin)
