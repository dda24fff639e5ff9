"""Hypothesis strategies for valid ONNX models with their inputs. docs/python.md describes the public names."""

from hypothesis.strategies import SearchStrategy

from ..engine.example import Example
from .scope import Scope
from .strategies import examples

__all__ = ["Example", "empty", "gqa", "graph", "intdiv", "models", "node", "roll", "rotary"]


def models(family: str, *ops: str, max_nodes: int = Scope.max_nodes) -> SearchStrategy[Example]:
    """Examples of a family, optionally only those that hold one of `ops`."""
    return examples(family, ops, Scope(max_nodes))


def node(*ops: str) -> SearchStrategy[Example]:
    return models("node", *ops)


def graph(*ops: str, max_nodes: int = Scope.max_nodes) -> SearchStrategy[Example]:
    return models("graph", *ops, max_nodes=max_nodes)


def empty(*ops: str) -> SearchStrategy[Example]:
    return models("empty", *ops)


def roll() -> SearchStrategy[Example]:
    return models("roll")


def rotary() -> SearchStrategy[Example]:
    return models("rotary")


def gqa() -> SearchStrategy[Example]:
    return models("gqa")


def intdiv() -> SearchStrategy[Example]:
    return models("intdiv")
