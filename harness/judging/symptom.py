"""How a failure shows, less the particulars of its example."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Self

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.dtypes import NAMES, SCHEMA_NAMES
from ...engine.ir.graph import Model, bare, element_type
from ...engine.registry import OPERATORS, resolve
from ...engine.shortcuts import IN_16_BITS, IN_32_BITS
from ...oracles.sites import BACKTRACE
from .verdicts import Judgement, Verdict

_TYPE_NAMES = "|".join(sorted({*NAMES.values(), *SCHEMA_NAMES.values(), "half", "mlfloat16"}, key=len, reverse=True))
_PARTICULARS = re.compile(
    rf"""(?<!\w)'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|\S*/|\b0x[0-9a-f]+|\b(?:{_TYPE_NAMES}|[fiu](?:8|16|32|64))(?:_t)?\b|\b\w*\d\w*""",
    re.IGNORECASE,
)
# C++ errors quote the function that raised them, whose template arguments spell the dtype.
_CPP_FUNCTION = re.compile(r"\[with [^\]]*\]|<[^<>]*>")
_TABLE_ROW = re.compile(r"^ +\d* *\|.*", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]{2,}")
# Rust numbers the errors of a chain, and onnxruntime says in which phase its kernel failed.
_WRAPPING = re.compile(r"Caused by:\n(?: +\d+: )?|\n +\d+: |Status Message:|Exception during initialization:")
_MESSAGE_WORDS, _SPECIFIC_WORDS = 60, 8


@dataclass(frozen=True, kw_only=True)
class Symptom:
    verdict: Verdict
    message: str = ""
    """An error's text, less its names and numbers; or the shortcut that accounts for wrong values."""
    slight: bool = False
    nan: bool = False
    ending: str = ""
    """How a crashed process ended."""
    outputs: frozenset[int] = frozenset()
    """The places of the wrong results among their node's outputs."""

    @property
    def anywhere(self) -> Self:
        return replace(self, outputs=frozenset())

    @property
    def is_specific(self) -> bool:
        """Whether it is an error whose text is long enough to come from one place."""
        return self.verdict == Verdict.ERROR and len(self.message.split()) >= _SPECIFIC_WORDS

    @property
    def is_declared(self) -> bool:
        """Whether the narrow arithmetic that the target declares accounts for it."""
        return self.message in (IN_16_BITS, IN_32_BITS)

    def root_cause(self, text: str) -> set[str]:
        """Takes the whole text of this error, and returns the words of the innermost of the errors that it wraps."""
        # What follows a brace is a dump of the runtime's own structures.
        innermost = _WRAPPING.split(BACKTRACE.split(text)[0])[-1].partition("{")[0]
        return _words(self.message) & set(_WORD.findall(innermost))

    def covers(self, other: "Symptom") -> bool:
        """Whether the other is this symptom, or a milder one: a gross error may look slight on some inputs."""
        if other.is_declared:
            return self.verdict == other.verdict and self.message in ("", other.message)
        if (self.verdict, self.ending) != (other.verdict, other.ending) or not other.outputs <= self.outputs:
            return False
        return _words(self.message) == _words(other.message) and other.nan - other.slight <= self.nan - self.slight


@lru_cache(maxsize=4096)
def _words(message: str) -> set[str]:
    """Returns a message's words, less the names of operators, and the prefixes that name a node without a name."""
    return {word for word in message.split() if not word.endswith("_")} - _operator_names()


def symptom(judgement: Judgement, example: Example, ending: str = "") -> Symptom:
    verdict = judgement.verdict
    message = _generalized(judgement.detail, example) if verdict == Verdict.ERROR else judgement.shortcut
    return Symptom(
        verdict=verdict,
        message=message,
        slight=judgement.slight and not message,
        nan=judgement.nan,
        ending=ending,
        outputs=frozenset([place_of(judgement.output, example.model)] if judgement.output else []),
    )


def place_of(output: str, model: Model) -> int:
    """Returns an output's position in its node. All outputs of a variadic list, such as Split's, share one."""
    for node in (each for each in model.graph.nodes if output in each.outputs):
        with suppress(UnsupportedModel, InvalidModel):
            return min(node.outputs.index(output), len(resolve(node, model)[1].outputs) - 1)
        return node.outputs.index(output)
    return 0


@cache
def _operator_names() -> frozenset[str]:
    return frozenset(map(bare, OPERATORS.ops()))


def _generalized(text: str, example: Example) -> str:
    # A backtrace depends on how the process was started, and a table with the runtime's graph on the whole model.
    graph, text = example.model.graph, _TABLE_ROW.sub("", BACKTRACE.split(text)[0])
    # Any operator's name goes: a runtime also names the nodes that it inlined or put in.
    names = {*graph.inputs, *graph.initializers, *_operator_names()}
    dims = (dim for each in graph.inputs.values() for dim in element_type(each).dims or ())
    names.update(str(dim) for dim in dims if not isinstance(dim, int))
    names.update(name for node in graph.walk() for name in (*node.outputs, node.name, bare(node.op)))
    # A name that is no single word would otherwise leave its parts behind.
    for name in sorted((name for name in names if not name.isidentifier() and len(name) > 1), key=len, reverse=True):
        text = text.replace(name, " 0 ")
    words = _WORD.findall(_PARTICULARS.sub(" ", _CPP_FUNCTION.sub(" ", text[:4000])))
    # An optimizer names a new node after an old one, whose name may be empty.
    derived = ("_", *(f"{node.name}_" for node in graph.walk()))
    words = [word for word in words if not word.startswith(derived)]
    # Without repeats, a message that lists something per dim or per input reads the same for any number of them.
    return " ".join(list(dict.fromkeys(word for word in words if word not in names))[:_MESSAGE_WORDS])
