"""How a timed run shares its examples among families and operators."""

from collections import Counter

from opdiff.generators.scope import Scope
from opdiff.harness.running.config import Config
from opdiff.harness.running.fuzz.batch import ArmResult
from opdiff.harness.running.fuzz.scheduler import AdaptiveScheduler


def scheduler(**options):
    return AdaptiveScheduler(Config(time=60.0, targets=["onnxruntime"], seed=1, **options), Scope())


def turns(scheduler, count):
    """Draws in batches, as a run does, and finds each example quick and new."""
    drawn = Counter()
    for first in range(0, count, 100):
        batch = Counter(recipe[:2] for recipe in scheduler.recipes(first, 100))
        scheduler.learn({arm: ArmResult(number, number, 0.01 * number) for arm, number in batch.items()})
        drawn += batch
    return drawn


def share(drawn, family):
    return sum(number for (name, _), number in drawn.items() if name == family) / drawn.total()


def test_every_operator_runs_alone_before_any_arm_has_had_many_turns():
    own = scheduler()
    drawn = turns(own, 400)
    assert {op.rpartition(":")[2] for name, op in drawn if name == "node"} == set(own.ops)
    assert max(drawn.values()) <= 5


def test_graphs_get_their_full_share_once_single_nodes_have_had_their_turns():
    own = scheduler()
    early, _, late = turns(own, 1000), turns(own, 4000), turns(own, 1000)
    assert share(early, "graph") < 0.1 < 0.15 < share(late, "graph")


def test_a_named_operator_keeps_the_share_of_its_own_family():
    assert share(turns(scheduler(ops=["Roll"]), 1000), "roll") > 0.03


def test_one_hang_starves_no_other_operator():
    calm, hung = scheduler(), scheduler()
    for each in (calm, hung):
        turns(each, 200)
    hung.learn({("graph", "Relu"): ArmResult(1, 0, 10.0)})
    assert share(turns(hung, 1000), "graph") > 0.9 * share(turns(calm, 1000), "graph")
