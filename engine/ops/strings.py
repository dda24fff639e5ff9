"""Operators on strings."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..inference.rules import agree, broadcast, check_rank, same_shape
from ..ir.dims import Shape, fresh
from ..ir.dtypes import BOOL, INT64, STRING
from ..ir.graph import TensorType
from ..numerics.tensor import Tensor
from ..registry import operator

_SPACES = " \t\n\v\f\r"
_BY_CONTEXT = re.compile("[ΣςİıǅǈǋǲẞſµÿŸ\u0345\u1f80-\u1fff\u2126\u212a\u212b\U00010000-\U0001e943]")
"""Letters whose other case depends on their neighbours, the language, or the library."""


def _texts(texts: Sequence[object], shape: Sequence[int]) -> Tensor:
    return Tensor(np.array(texts, STRING).reshape(shape), STRING)


@operator("StringConcat", broadcast)
def string_concat(a: Tensor, b: Tensor) -> Tensor:
    return Tensor(a.value + b.value, STRING).opened(a.radii + b.radii != 0)


@operator("RegexFullMatch", same_shape)
def regex_full_match(x: Tensor, *, pattern: str | None) -> Tensor:
    # The specification defines the syntax as this library's. It takes linear time, whatever the pattern.
    import re2

    if pattern is None:
        raise Undefined("there is no pattern")
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise InvalidModel(f"the pattern {pattern!r} is not RE2's: {error}") from None
    matches = [compiled.fullmatch(text) is not None for text in x.value.flat]
    return Tensor(np.reshape(matches, x.shape), BOOL).opened(x.radii != 0)


def _split(text: str, delimiter: str | None, most: int) -> list[str]:
    if not delimiter and any(each.isspace() and each not in _SPACES for each in text):
        raise Undefined("whether a space beyond ASCII's is whitespace is open")
    return text.split(delimiter or None, most)


@operator("StringSplit", lambda x: [(*x.shape, fresh()), x.shape])
def string_split(x: Tensor, *, delimiter: str | None, maxsplit: int | None) -> list[Tensor]:
    if maxsplit is not None and maxsplit < 0:
        raise Undefined(f"maxsplit is {maxsplit}")
    parts = [_split(text, delimiter, -1 if maxsplit is None else maxsplit) for text in x.exactly().flat]
    # An empty string is one empty substring, or none.
    is_blank = np.asarray(x.value == "") & bool(delimiter)
    if x.size and is_blank.all():
        raise Undefined("whether an empty string has a substring is open, and decides the shape")
    width = max(map(len, parts), default=0)
    padded = _texts([each + [""] * (width - len(each)) for each in parts], (*x.shape, width))
    if not delimiter:
        # What is left after maxsplit is "the trailing suffix", but "trailing whitespace is removed".
        stripped = _texts([each.rstrip(_SPACES) for each in padded.value.flat], padded.shape)
        padded = padded.or_else(stripped.value != padded.value, stripped)
    return [padded, Tensor(np.reshape(list(map(len, parts)), x.shape), INT64).or_else(is_blank, 0)]


def string_normalizer_shape(x: TensorType, *, stopwords: Sequence[str] | None, case_change_action: str) -> Shape:
    require(case_change_action in ("LOWER", "UPPER", "NONE"), f"case_change_action {case_change_action!r} is unknown")
    check_rank(x, [1, 2], "X")
    rows = tuple(agree(dim, 1, "the number of rows") for dim in x.shape[:-1])
    return (*rows, fresh() if stopwords else x.shape[-1])


def _has_plain_cases(text: str, locale: str | None) -> bool:
    if locale and not locale.startswith("en"):
        return all(each.lower() == each.upper() or (each.isascii() and each not in "iI") for each in text)
    return not any((_BY_CONTEXT.match(each) and each.lower() != each.upper()) or len(each.upper()) > 1 for each in text)


@operator("StringNormalizer", string_normalizer_shape)
def string_normalizer(
    x: Tensor, *, stopwords: Sequence[str] | None, case_change_action: str, is_case_sensitive: int, locale: str | None
) -> Tensor:
    texts, stops = x.exactly().reshape(-1).tolist(), stopwords or ()
    if not texts:
        raise Undefined("whether an empty input counts as wholly dropped is open, and decides the shape")
    if stops and not is_case_sensitive and not all(_has_plain_cases(text, locale) for text in (*texts, *stops)):
        raise Undefined("which words are stop words depends on the library's case mapping")
    folded: Callable[[str], str] = str if is_case_sensitive else str.lower
    dropped = set(map(folded, stops))
    kept = [text for text in texts if folded(text) not in dropped] or [""]
    change = {"LOWER": str.lower, "UPPER": str.upper}.get(case_change_action)
    result = _texts(list(map(change or str, kept)), (*x.shape[:-1], len(kept)))
    return result.opened(np.array([bool(change) and not _has_plain_cases(text, locale) for text in kept]))
