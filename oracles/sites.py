"""Where in a target an error was raised. It runs in the worker, on Python 3.9 and later."""

import os
import re
import traceback
from collections.abc import Iterable, Sequence

MOST_FRAMES = 3
_OPDIFF = os.path.dirname(os.path.realpath(__file__))
_SOURCE_LINE = re.compile(r"(?<![\w.+/-])[\w.+/-]+\.(?:cc|cpp|cu|c|hpp|h|rs):\d+")
_RUST_FRAME = re.compile(r"(?m)^ +\d+: (?:0x[0-9a-f]+ - )?(.+)$")
_RUST_PANIC = re.compile(r"panicked at (\S+\.rs:\d+)")
_RUST_LIBRARY = re.compile(r"[<&\[]*(?:std|core|alloc|anyhow|__rustc|ndarray|smallvec|itertools|num_\w+|pyo3|T|I)\b")
_FOREIGN_SOURCE = re.compile(r"^/rustc/|^library/|/registry/src/|/include/c\+\+/")
_SOURCE_ROOT = re.compile(r"^/.*?(?:_src|/work/[^/]+/[^/]+|/project)/")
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


def is_runtimes(symbol: str) -> bool:
    """Not of Rust's or C++'s own library, unless it is the runtime's implementation of one of their traits."""
    return "::" in symbol and not _RUST_LIBRARY.match(symbol)


def rust_frames(text: str) -> list[str]:
    """The place of a panic, then the functions of the first backtrace."""
    place = source_lines("".join(_RUST_PANIC.findall(text)[:1]))
    symbols = _RUST_FRAME.findall("".join(BACKTRACE.split(text)[1:2]))
    return place + [re.sub(r"::h[0-9a-f]{16}$", "", each) for each in symbols if is_runtimes(each)]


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
    return (rust_frames(text) or source_lines(text[:8000])[::-1])[:MOST_FRAMES]
