"""The operators, dtypes, opsets and families that a config names."""

from ...engine.ir.dtypes import NAMES, SCHEMA_NAMES, DType
from ...engine.ir.graph import bare
from ...engine.registry import OPERATORS
from ...generators.nodes import GENERATORS
from ...generators.scope import Scope
from ...generators.strategies import families
from ...oracles.targets import nearest
from ..errors import BadInput
from .config import Config, opset_range


def named_ops(names: list[str]) -> frozenset[str]:
    """Returns the operators with these names. A bare name stands for that operator in every domain."""
    known = GENERATORS.ops()
    found: set[str] = set()
    for name in _listed(names):
        matches = [op for op in known if name in (op, bare(op), op.replace("::", "."))]
        if not matches:
            hint = nearest(name, map(bare, known)) or "; see `opdiff ops`"
            raise BadInput(f"unknown operator {name}, or one that opdiff cannot generate{hint}")
        found.update(matches)
    return frozenset(found)


def named_dtypes(names: list[str]) -> frozenset[DType]:
    """Returns the dtypes with these names, which are NumPy's or ONNX's."""
    known = {name: dtype for table in (SCHEMA_NAMES, NAMES) for dtype, name in table.items()}
    for name in (each for each in _listed(names) if each.lower() not in known):
        raise BadInput(f"unknown dtype {name}{nearest(name, known) or '; there are ' + ', '.join(NAMES.values())}")
    return frozenset(known[name.lower()] for name in _listed(names))


def _listed(names: list[str]) -> list[str]:
    """Splits names at commas, since one flag may name several."""
    return [word.strip() for name in names for word in name.split(",")]


def scope_of(config: Config) -> Scope:
    others = frozenset(OPERATORS.ops()) - named_ops(config.only) if config.only else frozenset()
    first, last = opset_range(config.opset)
    excluded = named_ops(config.exclude) | others
    return Scope(config.max_nodes, last, excluded, first, named_dtypes(config.dtypes), has_functions=not config.only)


def focuses(config: Config, scope: Scope) -> dict[str, list[str]]:
    """Returns the operators that a run draws examples for, by family."""
    every = families()
    for name in config.families:
        if name not in every:
            raise BadInput(f"unknown family {name}{nearest(name, every) or '; there are ' + ', '.join(every)}")
    chosen = list(config.families) or [name for name, family in every.items() if not family.optional]
    if config.undefined:
        chosen.append("undefined")
    elif "undefined" in chosen:
        raise BadInput("the undefined family needs --undefined")
    wanted = named_ops(config.ops)
    table = {name: [op for op in every[name].focuses(scope) if not wanted or op in wanted] for name in sorted(chosen)}
    if not any(table.values()):
        raise BadInput("no model fits this choice of families, operators, dtypes, opsets and --max-nodes")
    return {name: ops for name, ops in table.items() if ops}
