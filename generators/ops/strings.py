"""Operators on strings."""

import math
from collections.abc import Sequence

import numpy as np

from ...engine.ir.dtypes import STRING
from ..builder import DoesNotFit, Ref
from ..nodes import Builder, generator

_MOST_TEXTS = 2**14
_WORDS = ("a", "The", "the", "ÉCOLE", "école", "Да", "日本", "x1", "", "two words", "ß")
_DELIMITERS = (",", " ", "--", "é", ".", "aa")
_ATOMS = {
    "a": "a",
    "é": "é",
    ".": "aé日\n",
    r"\d": "1٣",
    r"\w": "a_é",
    r"\s": " \t\v",
    "[a-c]": "acd",
    "[^a]": "bé\n",
    r"\.": ".a",
    "(a|b)": "ab",
    "(?i:k)": "kK",
    r"\pL": "aé1",
    "[[:upper:]]": "AÉ",
    r"\x{1F642}": "🙂",
    "$": "\n",
}
"""Each with characters that it matches, or nearly."""


def _texts(g: Builder, pieces: Sequence[str], shape: Sequence[int], longest: int) -> Ref:
    rng, size = g.rng(), math.prod(shape)
    if size > _MOST_TEXTS:
        raise DoesNotFit("the kernels take texts one by one")
    lengths = rng.integers(1, longest, size) * (rng.random(size) < 0.9) if longest > 1 else np.ones(size, int)
    rows = rng.integers(len(pieces), size=(size, longest)).tolist()
    texts = ["".join(pieces[at] for at in row[:length]) for row, length in zip(rows, lengths)]
    return g.given(np.array(texts, STRING).reshape(shape))


@generator("StringConcat")
def string_concat(g: Builder) -> None:
    a = g.operand(shape=lambda: g.shape(longest=4096))
    g.emit(*g.permutation([a, g.tensor(STRING, g.broadcastable(a.shape))]))


@generator("RegexFullMatch")
def regex_full_match(g: Builder) -> None:
    atoms = [g.choice(list(_ATOMS)) for _ in range(g.integer(1, 3))]
    pattern = "".join(atom + g.choice(("", "", "*", "+", "?", "{2}", "*?") if atom != "$" else ("",)) for atom in atoms)
    letters = list("".join(map(_ATOMS.__getitem__, atoms)))
    x = g.operand() if g.nodes else _texts(g, letters, g.shape(0, 3, longest=1024), len(atoms) + 2)
    g.emit(x, pattern=pattern + g.choice(("", "", "|")))


@generator("StringSplit")
def string_split(g: Builder) -> None:
    delimiter = g.maybe("", *_DELIMITERS)
    gaps = [delimiter] * 3 if delimiter else [" ", " ", g.choice(("  ", "\t", "\n"))]
    x = g.operand(0, 3) if g.nodes else _texts(g, ["a", "b", "日", *gaps], g.shape(0, 3, longest=1024), 7)
    g.emit(x, outputs=2, delimiter=delimiter, maxsplit=g.maybe(1, 2, 0, 9) if g.chance() else None)


@generator("StringNormalizer")
def string_normalizer(g: Builder) -> None:
    words = _WORDS[: g.choice((3, len(_WORDS) - 1, len(_WORDS)))]
    shape = (*([1] if g.chance() else []), g.width(zero=False, most=17, longest=1024))
    x = g.operand(1, 2, fits=lambda dims: dims[:-1] in ((), (1,))) if g.nodes else _texts(g, words, shape, 1)
    g.emit(
        x,
        stopwords=g.permutation(words)[: g.integer(1, 3)] if g.chance(0.7) else None,
        is_case_sensitive=g.flag(),
        case_change_action=g.maybe("LOWER", "UPPER", "NONE"),
        locale=g.maybe("C.UTF-8", "C.UTF-8", "en_US.UTF-8"),
    )
