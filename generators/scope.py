"""The limits within which a run generates models."""

from dataclasses import dataclass

from ..engine.ir.signatures import LATEST_OPSET

OLDEST_OPSET = 9


@dataclass(frozen=True)
class Scope:
    max_nodes: int = 12
    max_opset: int = LATEST_OPSET
    excluded: frozenset[str] = frozenset()
    """Operators that no model may hold."""
