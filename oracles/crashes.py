"""Reads what a worker printed as it died: the target's own last words, and the frames inside the target."""

import re
from collections.abc import Sequence
from pathlib import Path

from .signals import MARK
from .sites import BACKTRACE, MOST_FRAMES, is_runtimes, own_frames, rust_frames, source_lines
from .symbols import function_at

RUST_ABORT = "panic in a function that cannot unwind"
_PYTHON_DUMP = "Fatal Python error: "
_PYTHON_FRAME = re.compile(r'(?m)^  File "(.+)", line (\d+) in (.+)$')
_NATIVE_FRAME = re.compile(rf"(?m)^{MARK} (\d+) (.+)$")
_SYSTEM = re.compile(r"(lib(c|m|pthread|stdc\+\+|gcc_s|ffi|gomp)|ld|linux-vdso|_ctypes)[.-]|(lib)?python")
_PANIC = re.compile(r"(?s)thread '[^\n]*panicked at.*?(?=\nnote: |\nthread '|$)")
_WASM_FRAME = re.compile(r"(?m)^ +at .*?(wasm-function\[\d+\])")
_QEMU_NOTICE = re.compile(r"qemu: uncaught target signal.*")
_LONGEST = 600


def last_words(log: str) -> str:
    """A panic's message comes first, and is followed by much else. Any other message comes last."""
    said = _WASM_FRAME.split(BACKTRACE.split(log.partition(_PYTHON_DUMP)[0])[0])[0]
    said = _QEMU_NOTICE.sub("", said).strip()
    panic = _PANIC.search(said)
    return re.sub(r"^thread '[^\n]*?(?=panicked)", "", panic[0])[:_LONGEST].strip() if panic else said[-_LONGEST:]


def frames(log: str, roots: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Innermost first. The last is the line of the target's Python code, if it has any."""
    said, _, dump = log.partition(_PYTHON_DUMP)
    stack = ((path, int(start)) for start, path in _NATIVE_FRAME.findall(dump) if not _SYSTEM.match(Path(path).name))
    names = (function_at(*each) for each in stack)
    native = (
        rust_frames(said)
        or _WASM_FRAME.findall(said)
        or [
            *source_lines(said[-_LONGEST:])[-1:],
            *(name for name in names if "::" not in name or is_runtimes(name)),
        ]
    )
    python = own_frames(((path, int(line), name) for path, line, name in _PYTHON_FRAME.findall(dump)), roots)
    return (*list(dict.fromkeys(native))[:MOST_FRAMES], *python[: 1 if native else MOST_FRAMES])
