"""Values and messages as text for people."""

import re
import shlex
from pathlib import Path

import numpy as np

from ..engine.ir.dtypes import FLOAT32, FLOATS, NAMES
from ..engine.numerics.tensor import Plain

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Returns text with escapes in place of whatever could steer a terminal, or is not allowed in XML."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int | None = None) -> str:
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def value_text(plain: Plain) -> str:
    if isinstance(plain, list):
        return f"sequence [{', '.join(map(value_text, plain))}]"
    if not isinstance(plain, np.ndarray):
        return "nothing" if plain is None else str(plain)
    shown = plain.astype(FLOAT32) if plain.dtype in FLOATS and plain.dtype.kind != "f" else plain
    elements = np.array2string(shown, separator=", ", threshold=64, floatmode="unique", max_line_width=10**6)
    return f"{NAMES.get(plain.dtype, plain.dtype)}{list(plain.shape)} {' '.join(elements.split())}"


def shown_path(path: Path) -> str:
    """Returns a path relative to the working folder, if it lies within."""
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"./{path}" if str(path).startswith("-") else str(path)


def replay_command(case: Path, target: str = "") -> str:
    return shlex.join(["opdiff", "replay", shown_path(case), *(["--target", target] if target else [])])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
