"""Describes how a wrong result looks: which elements are wrong, and what stands in their place."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...engine.ir.dtypes import FLOAT64, Array

_TELLING = 4
"""Fewer elements may be zeros, or stand at the end, by chance."""
_PERHAPS, _RARE = "perhaps ", 0.03


def look_of(actual: Array, wrong: Array, has_open: bool) -> frozenset[str]:
    """Returns words for a wrong result. One that begins with "perhaps" is too weak to tell two results apart."""
    if actual.dtype.kind in "Oc" or actual.size < 2:
        return frozenset()
    wrong = np.broadcast_to(wrong, actual.shape)
    got, rows = actual[wrong].astype(FLOAT64), wrong.reshape(-1, actual.shape[-1])
    steps = (np.diff(each.astype(np.int8)) for each in (rows, wrong.ravel()))
    is_tail = any(((each >= 0).all(-1) & each.any(-1)).all() for each in steps)
    is_zero, is_finite, is_few = got == 0, np.isfinite(got), got.size * _TELLING <= actual.size
    holding = {
        "zeros": (is_zero.any(), is_zero.all() and got.size >= _TELLING),
        "no numbers": (not is_finite.all(), not is_finite.any() and got.size >= _TELLING),
        "other numbers": ((is_finite & ~is_zero).any(), (is_finite & ~is_zero).sum() >= _TELLING),
        # The elements before it may only seem right, since any value would do there.
        "a tail": (is_tail or is_few, is_tail and is_few and actual.size >= 2 * _TELLING and not has_open),
        "all elements": (not is_tail, wrong.all() and got.size >= _TELLING),
    }
    return frozenset(word if is_sure else _PERHAPS + word for word, (may, is_sure) in holding.items() if may)


def admitting(looks: Sequence[frozenset[str]]) -> frozenset[str]:
    """Returns all that a bug may look like, given the looks of its failures."""
    counts = Counter(word for look in looks for word in look)
    usual = (word for word in counts if not word.startswith(_PERHAPS) or counts[word] > _RARE * len(looks))
    return frozenset(word.removeprefix(_PERHAPS) for word in usual)


def is_admitted(look: frozenset[str], admitted: frozenset[str]) -> bool:
    return not admitted or all(word in admitted or word.startswith(_PERHAPS) for word in look)
