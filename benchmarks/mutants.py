"""How many one-line regressions in an optimizer's rules does `opdiff fuzz --since` catch?

    python benchmarks/mutants.py onnxslim|onnxscript-opt [--count N] [--skip N] [--set 0|1] [--time 30s] [--opdiff PATH]

A mutant drops a condition, changes a comparison or changes a default. Mutants come in the order of their hashes, which
also deal them into two sets. Each runs as the target, with the installed release as --since and no other flag but the
time, the seed and one job. It is caught if the run reports a finding; the run then ends at once. Mutant 0 is the
unchanged code, which must not be caught. Those that mutants.txt lists as harmless are skipped and not counted.
"""

import argparse
import ast
import hashlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

RULES = {
    "onnxslim": ("onnxslim", ["core/pattern/*/*.py", "core/optimization/*_*[a-z].py"]),
    # These modules hold the rules that its optimizer applies by default.
    "onnxscript-opt": (
        "onnxscript",
        [
            f"rewriter/rules/common/_{name}.py"
            for name in (
                *("no_op", "broadcast_to_matmul", "cast_constant_of_shape", "collapse_slices", "min_max_to_clip"),
                *("materialize_reshape_shape", "fuse_relus_clips", "basic_rules", "redundant_scatter_nd"),
                *("fuse_pad_into_conv", "fuse_batchnorm", "remove_optional_bias"),
            )
        ],
    ),
}
COMPARISONS = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


@dataclass(frozen=True)
class Mutant:
    file: str
    node: ast.expr
    text: str
    """What stands in the node's place."""

    def __str__(self) -> str:
        return f"{self.file}:{self.node.lineno}: {ast.unparse(self.node)} -> {self.text}"

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(str(self).encode()).digest()

    def applied(self, source: bytes) -> bytes:
        lines, node = source.splitlines(keepends=True), self.node
        start, end = sum(map(len, lines[: node.lineno - 1])), sum(map(len, lines[: node.end_lineno - 1]))
        return source[: start + node.col_offset] + f"({self.text})".encode() + source[end + node.end_col_offset :]


def edits(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    match node:
        case ast.If(test=test, body=[ast.Return() | ast.Continue()], orelse=[]) if not isinstance(test, ast.BoolOp):
            yield test, "False"
        case ast.BoolOp(op=op, values=values):
            yield from ((each, str(isinstance(op, ast.And))) for each in values)
        case ast.Compare(ops=[op]) if type(op) in COMPARISONS:
            yield node, ast.unparse(ast.Compare(node.left, [COMPARISONS[type(op)]()], node.comparators))
        case ast.Call(func=ast.Attribute(attr=name), args=[_, ast.Constant(value=int() | float()) as default]):
            if name.startswith("get"):
                yield default, repr(type(default.value)(not default.value))


def mutants(package: Path, patterns: list[str]) -> list[Mutant]:
    files = [path for pattern in patterns for path in package.glob(pattern)]
    found = [
        Mutant(str(path.relative_to(package)), *edit)
        for path in files
        for node in ast.walk(ast.parse(path.read_bytes()))
        for edit in edits(node)
    ]
    return sorted(found, key=lambda each: each.digest)


def hunt(arguments: argparse.Namespace, folder: Path) -> str:
    """Returns the first finding against the package in the folder, or nothing."""
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(folder))} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    with TemporaryDirectory() as empty:
        command = [arguments.opdiff, "fuzz", "--target", f"{arguments.target}@{python}", "--since", arguments.target]
        command += ["--time", arguments.time, "--seed", str(arguments.seed), "--jobs", "1"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=empty, text=True, start_new_session=True, **pipes) as run:
            line = ""
            for line in run.stdout:
                if line.startswith("found "):
                    os.killpg(run.pid, signal.SIGKILL)
                    return line.rpartition(": ")[2].strip()
        if run.returncode > 1:
            raise SystemExit(f"the run failed: {line}")
        return f"at the end of the run: {line.partition('. Report')[0]}" if run.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=RULES)
    parser.add_argument("--count", type=int, default=30, help="end after this many harmful mutants")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many, the unchanged code first")
    parser.add_argument("--set", type=int, choices=(0, 1), default=0)
    parser.add_argument("--time", default="30s")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--opdiff", default=str(Path(sys.executable).with_name("opdiff")))
    arguments = parser.parse_args()
    name, patterns = RULES[arguments.target]
    package = Path(importlib.util.find_spec(name).origin).parent
    every = [None, *(each for each in mutants(package, patterns) if each.digest[-1] % 2 == arguments.set)]
    harmless = {line.partition(" ")[0] for line in Path(__file__).with_suffix(".txt").read_text().splitlines()}
    harmful = [(at, each) for at, each in enumerate(every) if not each or each.digest.hex()[:8] not in harmless]
    chosen, caught = harmful[arguments.skip : arguments.count + 1], 0
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(package, Path(folder, name))
        for number, mutant in chosen:
            if mutant:
                (copy / mutant.file).write_bytes(mutant.applied((package / mutant.file).read_bytes()))
            start, finding = time.monotonic(), hunt(arguments, Path(folder))
            result = f"caught in {time.monotonic() - start:.0f} s ({finding})" if finding else "survived"
            print(f"{number} {result}: {mutant or 'the unchanged code'}", flush=True)
            if mutant:
                shutil.copy2(package / mutant.file, copy / mutant.file)
                caught += bool(finding)
    print(f"{caught} of {sum(bool(mutant) for _, mutant in chosen)} caught; this set has {len(every) - 1} mutants")


if __name__ == "__main__":
    main()
