"""Tells which lines of a target's Python source have changed, and their operators, so that a run can aim at them."""

import ast
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

_FEW = 6
"""Code that names more operators than this handles several rules, so a smaller part of it says more."""
_MOST_FILES = 20
"""Two releases that differ in more files give no direction."""


def _named(node: ast.AST, ops: Collection[str]) -> set[str]:
    """Rules name operators in strings, or as in `op.Reshape(x)`. Docstrings and messages do not count."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return set()
    text = str(node.value if isinstance(node, ast.Constant) else getattr(getattr(node, "func", None), "attr", ""))
    # A string of several lines is a pattern in a language of the optimizer's own.
    own = {word for word in (text.split() if "\n" in text else [text]) if word in ops}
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


def _sources(location: str) -> dict[tuple[int, Path], Path]:
    """`location` lists the folders or files from which a worker imported its target."""
    roots = enumerate(Path(each) for each in location.split(", ") if each)
    paths = ((at, root, path) for at, root in roots for path in ([root] if root.is_file() else root.rglob("*.py")))
    return {(at, path.relative_to(root)): path for at, root, path in paths}


def changed_lines(locations: Mapping[str, str], since: str) -> dict[str, list[int]]:
    """Returns, by file, the lines in which the targets at these locations differ from the one named `since`."""
    found, old = dict[str, list[int]](), _sources(locations.get(since, ""))
    for new in map(_sources, locations.values() if old else ()):
        texts = ((path, old[key].read_bytes() if key in old else b"", path.read_bytes()) for key, path in new.items())
        changed = [(path, before, source) for path, before, source in texts if before != source]
        for path, before, source in changed if len(changed) <= _MOST_FILES else ():
            edits = SequenceMatcher(None, before.splitlines(), source.splitlines()).get_opcodes()
            # A deletion lies between two lines, of which the earlier one is mostly in the same statement.
            spans = (range(min(first + 1, last), last + 1) for kind, _, _, first, last in edits if kind != "equal")
            found[str(path)] = [line for span in spans for line in span]
    return found


def aimed_ops(ops: Collection[str], passes: Collection[str], changes: Mapping[str, Sequence[int]]) -> set[str]:
    """Returns the operators in the names of these passes, and those that are named around the changed lines."""
    found = {op for op in ops for name in passes if op in name} - {"Constant"}
    # Many rules write these, whatever they match.
    ops = set(ops) - {"Constant", "Identity"}
    for path, lines in changes.items():
        with suppress(SyntaxError, ValueError, RecursionError):
            tree = ast.parse(Path(path).read_bytes())
            # The ends of each run of lines stand for it.
            ends = (line for line in lines if not (line - 1 in lines and line + 1 in lines))
            found.update(op for line in ends for op in _around(tree, line, ops))
    return found
