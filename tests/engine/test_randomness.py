"""A right generator always passes, and a slightly wrong law does not."""

import math

import numpy as np
import pytest
from single_node import admits, computed, f32

from opdiff.engine.numerics.samples import FALSE_ALARMS

N = 4096
KEPT = np.float32(1 / 0.75)
# For each node: its right law, and wrong ones.
LAWS = {
    "RandomUniform": (
        lambda: computed("RandomUniform", shape=(N,), low=-3.0, high=1.0),
        lambda r: r.uniform(-3, 1, N),
        lambda r: r.uniform(-3, 0.5, N),
        lambda r: r.uniform(-3, 1.05, N),
        lambda r: np.sort(r.uniform(-3, 1, N)),
        lambda r: np.full(N, -1.0),
    ),
    "RandomNormalLike": (
        lambda: computed("RandomNormalLike", np.zeros(N, np.float16), mean=3.0, scale=0.5),
        lambda r: r.normal(3, 0.5, N),
        lambda r: r.normal(3.15, 0.5, N),
        lambda r: r.normal(3, 0.25, N),
        lambda r: np.append(r.normal(3, 0.5, N - 1), np.nan),
    ),
    "Bernoulli": (
        lambda: computed("Bernoulli", np.full(N, 0.25, np.float32)),
        lambda r: r.random(N) < 0.25,
        lambda r: r.random(N) > 0.25,
        lambda r: r.random(N) < 0.35,
        lambda r: 2 * (r.random(N) < 0.25),
    ),
    "Multinomial": (
        lambda: computed("Multinomial", f32([[0, -np.inf, math.log(3)]]), sample_size=N),
        lambda r: r.choice(3, (1, N), p=[0.25, 0, 0.75]),
        lambda r: r.choice(3, (1, N), p=[0.25, 0.01, 0.74]),
        lambda r: r.choice(3, (1, N), p=[0.35, 0, 0.65]),
    ),
    "Dropout": (
        lambda: computed("Dropout", np.ones(N, np.float32), f32(0.25), np.True_),
        lambda r: (r.random(N) > 0.25) * KEPT,
        lambda r: (r.random(N) > 0.25) * 1.0,
        lambda r: (r.random(N) > 0.75) * KEPT,
        lambda r: np.full(N, KEPT),
    ),
}


@pytest.mark.parametrize("op", LAWS)
def test_only_the_right_law_passes(op):
    node, right, *wrongs = LAWS[op]
    expected, rng = node(), np.random.default_rng(0)
    assert all(admits(expected, right(rng)) for _ in range(100))
    assert [admits(expected, wrong(rng)) for wrong in wrongs] == [False] * len(wrongs)


@pytest.mark.parametrize("chance", [0.001, 0.25, 0.5])
@pytest.mark.parametrize("size", [40, N])
def test_the_exact_chance_of_a_false_alarm_is_within_the_stated_one(chance, size):
    def binomial(n, k):
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        return math.exp(ways + k * math.log(1 - chance) + (n - k) * math.log(chance))

    tallies = computed("Bernoulli", np.full(size, chance)).answers.tallies
    refused = [
        (t.stop - t.start, k) for t in tallies for k in range(t.stop - t.start + 1) if not t.least <= k <= t.most
    ]
    assert sum(binomial(*each) for each in refused) <= FALSE_ALARMS < 1e-9
