"""TfIdfVectorizer."""

import itertools

import numpy as np

from ...engine.ir.dtypes import STRING
from ..nodes import Builder, generator


@generator("TfIdfVectorizer")
def tf_idf(g: Builder) -> None:
    if g.nodes:
        x = g.operand(1, 2)
        words = list(dict.fromkeys(x.tensor.value.ravel().tolist()))[:3] or ["a" if x.dtype == STRING else 0]
    else:
        dtype = g.dtype()
        words = ["a", "two words", "é"] if dtype == STRING else [0, 1, -7]
        # The kernel counts in Python, so one long dim has to do.
        g.longs = min(g.longs, 1)
        x = g.given(g.rng().choice(words, (*g.shape(0, 1, longest=1024), g.width(most=17, longest=1024))).astype(dtype))
    longest = g.integer(1, 3)
    pool: list[object] = []
    starts, count = [], 0
    for size in range(1, longest + 1):
        starts.append(len(pool))
        ngrams = list(itertools.product(words, repeat=size))
        for at in g.rng().permutation(len(ngrams))[: g.integer(size == longest, 4)]:
            pool += ngrams[at]
            count += 1
    places = range(count + g.integer(0, 2))
    shortest = g.integer(1, longest)
    g.emit(
        x,
        pool_strings=pool if x.dtype == STRING else None,
        pool_int64s=None if x.dtype == STRING else pool,
        ngram_counts=starts,
        ngram_indexes=(g.permutation(places) if g.chance() else places)[:count],
        min_gram_length=shortest,
        max_gram_length=g.integer(shortest, longest),
        max_skip_count=g.integer(0, 3),
        mode=g.choice(("TF", "IDF", "TFIDF")),
        weights=np.round(g.rng().uniform(0.1, 3, count), 1) if g.chance(0.6) else None,
    )
