"""Tells which operators a change to a target's Python source is about, so that a run can aim at them."""

import ast
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

_FEW = 5
"""Code that names more operators than this handles several rules, so a smaller part of it says more."""
_MOST_FILES = 20
"""Two releases that differ in more files give no direction."""


def _named(node: ast.AST, ops: Collection[str]) -> set[str]:
    """Rules name operators in strings, or as in `op.Reshape`. Docstrings do not count."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return set()
    text = node.attr if isinstance(node, ast.Attribute) else node.value if isinstance(node, ast.Constant) else ""
    own = {word for word in re.findall(r"\w+", str(text)) if word in ops}
    return own.union(*(_named(part, ops) for part in ast.iter_child_nodes(node)))


def _around(tree: ast.Module, line: int, ops: Collection[str]) -> set[str]:
    """Returns the operators of the widest statement around a line that names only a few, or else of the narrowest."""
    found = [_named(tree, ops)]
    for each in (node for node in ast.walk(tree) if isinstance(node, ast.stmt)):
        # The further branches of an `if` are about other cases.
        parts: list[ast.expr | ast.stmt] = [each.test, *each.body] if isinstance(each, ast.If) else [each]
        if each.lineno <= line <= (parts[-1].end_lineno or 0):
            found.append(set().union(*(_named(part, ops) for part in parts)))
    found = list(filter(None, found))
    return next((each for each in found if len(each) <= _FEW), found[-1] if found else set())


def _sources(location: str) -> dict[tuple[int, Path], bytes]:
    """`location` lists the folders or files from which a worker imported its target."""
    roots = enumerate(Path(each) for each in location.split(", ") if each)
    paths = ((at, root, path) for at, root in roots for path in ([root] if root.is_file() else root.rglob("*.py")))
    return {(at, path.relative_to(root)): path.read_bytes() for at, root, path in paths}


def changed_ops(location: str, earlier: str, ops: Collection[str]) -> set[str]:
    """Returns those of the operators that are named around the lines in which two copies of a target differ."""
    found, new, old = set[str](), _sources(location), _sources(earlier)
    changed = [(source, old.get(key, b"")) for key, source in new.items() if source != old.get(key)]
    for source, before in changed if old and len(changed) <= _MOST_FILES else ():
        with suppress(SyntaxError, ValueError, RecursionError):
            tree, matcher = ast.parse(source), SequenceMatcher(None, before.splitlines(), source.splitlines())
            for kind, _, _, first, last in matcher.get_opcodes():
                # A deletion lies between two lines, of which the earlier one is mostly in the same statement.
                for line in {min(first + 1, last), last} if kind != "equal" else ():
                    found |= _around(tree, line, ops)
    return found


def aimed_ops(ops: Collection[str], passes: Collection[str], locations: Mapping[str, str], since: str) -> set[str]:
    """Returns the operators in the names of these passes, and those around each target's changes since a release."""
    # Nearly every rule mentions constants.
    ops = set(ops) - {"Constant"}
    others = [location for name, location in locations.items() if name != since and since in locations]
    named = {op for op in ops for name in passes if op in name}
    return named.union(*(changed_ops(location, locations[since], ops) for location in others))
