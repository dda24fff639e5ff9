"""The operator table, read from the registries."""

from ...engine.ir.graph import bare, domain_of
from ...engine.ir.signatures import LATEST_OPSET, versions
from ...engine.registry import OPERATORS
from ...engine.triton import COVERED
from ...generators.nodes import GENERATORS, live_versions
from ...generators.scope import OLDEST_OPSET
from ...oracles.lowering import LOWERINGS

COLUMNS = ("operator", "domain", "versions", "shape", "kernel", "generator", "torch", "triton")


def catalog() -> list[tuple[str, ...]]:
    rows = []
    generated, lowered = GENERATORS.ops(), LOWERINGS.ops()
    for op in sorted(OPERATORS.ops(), key=lambda op: (bare(op), op)):
        changes = versions(op)
        current = [first for first, after in zip(changes, [*changes[1:], LATEST_OPSET + 1]) if after > OLDEST_OPSET]
        current = live_versions(op) if domain_of(op) else current
        parts = (True, True, op in generated, op in lowered, op in COVERED)
        marks = ("yes" if part else "-" for part in parts)
        rows.append((bare(op), domain_of(op) or "ai.onnx", " ".join(map(str, current)), *marks))
    return rows
