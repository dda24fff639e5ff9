"""Notes which expressions near the changed lines of an optimizer in Python are evaluated.

They get probes, since `sys.settrace` would double the time of every rewrite.
"""

import ast
import gc
import os
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

_NEAR = 40
"""The checks of one rule lie within so many lines of each other."""
_PROBE = "_opdiff_probe"
PATH: set[int] = set()
"""The probes that the last rewrite has passed. One on a changed line has a negative number."""
_probed: set[str] = set()


def path_near(changes: dict[str, list[int]], **_: Any) -> list[int]:
    """`changes` holds lines by file. The first call plants the probes, so it returns none."""
    if files := changes.keys() - _probed:
        _probed.update(files)
        for module in list(sys.modules.values()):
            if (file := os.path.realpath(getattr(module, "__dict__", {}).get("__file__") or "")) in files:
                _plant(module, file, changes[file])
    return list(PATH)


def _plant(module: ModuleType, file: str, lines: list[int]) -> None:
    def probed(node: ast.expr) -> ast.expr:
        distance = min(max(node.lineno - line, line - (node.end_lineno or 0), 0) for line in lines)
        # A string may be a docstring, and the operands of `and` and `or` get probes of their own.
        if distance >= _NEAR or isinstance(node, ast.BoolOp) or isinstance(getattr(node, "value", None), str):
            return node
        number = (hash((file, node.lineno, node.col_offset)) % 2**30 + 1) * (1 if distance else -1)
        probe = ast.Call(ast.Name(_PROBE, ast.Load()), [ast.Constant(number)], [])
        return ast.copy_location(ast.BoolOp(ast.Or(), [probe, node]), node)

    with open(file, "rb") as source:
        tree = ast.parse(source.read())
    # Other classes and functions are other rules.
    changed = (each for each in tree.body if any(each.lineno <= line <= (each.end_lineno or 0) for line in lines))
    for node in [node for each in changed for node in ast.walk(each)]:
        if isinstance(node, ast.BoolOp):
            node.values = list(map(probed, node.values))
        for field in ("test", "value", "iter") if isinstance(node, ast.stmt) else ():
            if getattr(node, field, None):
                setattr(node, field, probed(getattr(node, field)))
    codes = {_place(each): each for each in _nested(compile(ast.fix_missing_locations(tree), file, "exec"))}
    setattr(module, _PROBE, PATH.add)
    # Rules hold on to their functions, so those get new code in place. The collector sees none that is frozen.
    gc.unfreeze()
    for function in (each for each in gc.get_referrers(vars(module)) if isinstance(each, FunctionType)):
        if (old := function.__code__).co_name != "<lambda>" and (new := codes.get(_place(old))):
            function.__code__ = new.replace(co_filename=old.co_filename)
    gc.freeze()


def _place(code: CodeType) -> object:
    return code.co_name, code.co_firstlineno, code.co_freevars


def _nested(code: CodeType) -> Iterator[CodeType]:
    for each in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from (each, *_nested(each))
