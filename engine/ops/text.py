"""TfIdfVectorizer."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import check_rank
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT32, STRING
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator


def _ngrams(attributes: dict[str, Any]) -> list[tuple[Any, ...]]:
    pool, starts = attributes["pool_strings"] or attributes["pool_int64s"], attributes["ngram_counts"]
    require(starts[:1] == (0,), "ngram_counts must start at 0")
    ngrams = []
    for size, (start, end) in enumerate(itertools.pairwise([*starts, len(pool)]), 1):
        require(start <= end and (end - start) % size == 0, f"{start} to {end} of the pool are no whole {size}-grams")
        ngrams += [tuple(pool[at : at + size]) for at in range(start, min(end, len(pool)), size)]
    return ngrams


def tf_idf_shape(x: TensorType, *, ngram_indexes: Sequence[int], mode: str, **attributes: Any) -> Shape:
    require(mode in ("TF", "IDF", "TFIDF"), f"mode {mode!r} is not TF, IDF or TFIDF")
    strings = bool(attributes["pool_strings"])
    require(strings != bool(attributes["pool_int64s"]), "exactly one of pool_strings and pool_int64s is needed")
    require(x.dtype is None or strings == (x.dtype == STRING), "the pool and the input differ in type")
    shortest, longest = attributes["min_gram_length"], attributes["max_gram_length"]
    require(
        1 <= shortest <= longest <= len(attributes["ngram_counts"]), f"no {shortest}- to {longest}-grams are listed"
    )
    require(attributes["max_skip_count"] >= 0, "max_skip_count is negative")
    count = len(_ngrams(attributes))
    require(
        len(ngram_indexes) == count and min(ngram_indexes) >= 0, f"each of {count} n-grams needs an index from 0 up"
    )
    require(attributes["weights"] is None or len(attributes["weights"]) == count, f"{count} weights are needed")
    check_rank(x, [1, 2], "X")
    return (*x.shape[:-1], max(ngram_indexes) + 1)


@operator("TfIdfVectorizer", tf_idf_shape)
def tf_idf(
    x: Tensor, *, ngram_indexes: Sequence[int], mode: str, output_shape: tuple[int, ...], **attributes: Any
) -> Tensor:
    ngrams = _ngrams(attributes)
    if not len(set(ngrams)) == len(set(ngram_indexes)) == len(ngrams):
        raise Undefined("an n-gram or an index is listed twice")
    counts, weights = np.zeros(output_shape), np.ones(output_shape[-1])
    for row in np.ndindex(x.shape[:-1]):
        tokens = x.exactly()[row].tolist()
        found = Counter(
            tuple(tokens[start : start + size * stride : stride])
            for size in range(attributes["min_gram_length"], attributes["max_gram_length"] + 1)
            # A single token has no gaps, so it counts once however many may be skipped.
            for stride in range(1, 2 if size == 1 else min(attributes["max_skip_count"], len(tokens)) + 2)
            for start in range(len(tokens) - (size - 1) * stride)
        )
        counts[row][list(ngram_indexes)] = [found[ngram] for ngram in ngrams]
    if mode == "TF":
        return Tensor(counts, FLOAT32)
    weights[list(ngram_indexes)] = attributes["weights"] or 1.0
    if mode == "IDF":
        return Tensor(np.minimum(counts, 1) * weights, FLOAT32)
    # A weight may be added once for each occurrence.
    return bounds.bilinear(np.multiply, Tensor(counts, FLOAT32), Tensor(weights, FLOAT32), int(counts.max(initial=0)))
