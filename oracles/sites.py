"""Where in a target an error was raised. It runs in the worker, on Python 3.9 and later."""

import os
import re
import traceback
from collections.abc import Iterable, Sequence

MOST_FRAMES = 3
_OPDIFF = os.path.dirname(os.path.realpath(__file__))
_SOURCE_LINE = re.compile(r"(?<![\w.+/-])[\w.+/-]+\.(?:cc|cpp|cuh|cu|c|hpp|h|rs):\d+")
_RUST_FRAME = re.compile(r"(?m)^ +\d+: (?:0x[0-9a-f]+ - )?(.+)$")
_RUST_PANIC = re.compile(r"panicked at (\S+\.rs:\d+)")
_RUST_LIBRARY = re.compile(r"\W*(?:std|core|alloc|anyhow|__rustc|ndarray|smallvec|itertools|num_\w+|pyo3|T|I)\b")
_FOREIGN_SOURCE = re.compile(r"^/rustc/|^library/|/registry/src/|/include/c\+\+/")
_SOURCE_ROOT = re.compile(r"^/.*?(?:_src|/_work/\d+/s|/work/[^/]+/[^/]+|/project)/")
_STRAY_ROOT = re.compile(r"^/.*/(?=[^/]+/[^/]+$)")

BACKTRACE = re.compile(r"(?i)\s*stack backtrace:")


def own_frames(frames: Iterable[tuple[str, int, str]], roots: Sequence[Sequence[str]]) -> list[str]:
    """Those of the Python frames that are the target's. A root is a folder, and how the paths within it begin."""
    found = []
    for path, line, function in frames:
        path = os.path.realpath(path) if os.path.exists(path) else ""
        for folder, start in roots:
            inner = path[len(folder) + 1 :]
            if path.startswith(os.path.join(folder, start)) and "-packages/" not in inner and _OPDIFF not in path:
                found.append(f"{inner}:{line} in {function}")
                break
    return found


def source_lines(text: str) -> list[str]:
    """The runtime's own files that a native message names, without the folder in which it was built."""
    lines = (each for each in _SOURCE_LINE.findall(text) if not _FOREIGN_SOURCE.search(each))
    return [_STRAY_ROOT.sub("", _SOURCE_ROOT.sub("", each)) for each in lines]


def plain_name(symbol: str) -> str:
    """A function of Rust or C++ without its parameters, type arguments and trait, which differ from dtype to dtype."""
    text = re.sub(r"\(anonymous namespace\)::|->|::h[0-9a-f]{16}.*|::\{.*", "", symbol)
    # For each open bracket: what it holds so far, and whether it names a type, as in `<Type as Trait>::method`.
    levels = [("", True)]
    for part in re.split(r"([<>()])", text):
        if part in ("<", "("):
            levels.append(("", part == "<" and not re.search(r"[\w:]$", levels[-1][0])))
        elif part in (">", ")") and len(levels) > 1:
            inner, is_kept = levels.pop()
            outer = levels[-1][0] + inner.partition(" as ")[0] if is_kept else levels[-1][0].rstrip(":")
            levels[-1] = outer, levels[-1][1]
        else:
            levels[-1] = levels[-1][0] + part, levels[-1][1]
    return levels[0][0].replace(" const", "").strip().rpartition(" ")[2].lstrip("&")


def is_runtimes(symbol: str) -> bool:
    """Not of Rust's or C++'s own library."""
    return "::" in symbol and not _RUST_LIBRARY.match(symbol)


def rust_frames(text: str) -> list[str]:
    """The place of a panic, then the functions of the first backtrace."""
    place = source_lines("".join(_RUST_PANIC.findall(text)[:1]))
    symbols = _RUST_FRAME.findall("".join(BACKTRACE.split(text)[1:2]))
    return place + list(dict.fromkeys(filter(is_runtimes, map(plain_name, symbols))))


def of_error(error: BaseException, roots: Sequence[Sequence[str]]) -> list[str]:
    """Innermost first. An error that wraps another stands for that one."""
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    for each in reversed(chain):
        stack = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in traceback.walk_tb(each.__traceback__)]
        if frames := own_frames(reversed(stack), roots):
            return frames[:MOST_FRAMES]
    text = str(error)
    return (rust_frames(text) or source_lines(BACKTRACE.split(text)[0][:8000])[::-1])[:MOST_FRAMES]
