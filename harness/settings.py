"""Settles a run's plan from flags and from `[tool.opdiff]` in pyproject.toml."""

import math
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..oracles.targets import nearest
from .errors import BadInput

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"m": 2**20, "g": 2**30}


def duration(value: Any) -> float:
    """Seconds, from 90, "90s", "10m", "8h" or "1h30m"."""
    part = r"(\d+(?:\.\d+)?) *(min|s|m|h|)"
    text = str(value).strip().lower()
    if not re.fullmatch(f"(?:{part} *)+", text[:40]) or len(text) > 20:
        raise ValueError("must be a duration such as 90s, 10m or 8h")
    seconds = math.fsum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if seconds <= 0:
        raise ValueError("must be longer than 0")
    return seconds


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([mg])(?:i?b)?", str(value).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("must be a size such as 512M or 4G")
    return int(float(match[1]) * _BYTES[match[2]])


def _integer(least: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if type(value) is not int or value < least:
            raise ValueError(f"must be a whole number, {least} or more")
        return value

    return convert


def _of(kind: type, description: str) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
            raise ValueError(f"must be {description}")
        return value

    return convert


_NAMES, _TEXT = _of(list, 'a list of names, such as ["a", "b"]'), _of(str, "text in quotes")

# By key: the field of `Plan` that it sets, and how its value is read.
_KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "targets": ("targets", _NAMES),
    "ops": ("ops", _NAMES),
    "exclude-ops": ("exclude", _NAMES),
    "families": ("families", _NAMES),
    "time": ("seconds", duration),
    "examples": ("examples", _integer(1)),
    "seed": ("seed", _integer(0)),
    "jobs": ("jobs", _integer(1)),
    "max-nodes": ("max_nodes", _integer(1)),
    "undefined": ("undefined", _of(bool, "true or false")),
    "timeout": ("timeout", duration),
    "memory": ("memory", _size),
    "reduce-time": ("reduce_seconds", duration),
    "cases": ("cases", _TEXT),
    "out": ("out", _TEXT),
    "scheduler": ("scheduler", _TEXT),
}


def _converted(values: Mapping[str, Any], describe: Callable[[str], str]) -> dict[str, Any]:
    settings = {}
    for key, value in values.items():
        if key not in _KEYS:
            raise BadInput(f"{describe(key)} is not a setting{nearest(key, _KEYS)}")
        try:
            settings[_KEYS[key][0]] = _KEYS[key][1](value)
        except ValueError as error:
            raise BadInput(f"{describe(key)} is {value!r}, but {error}") from None
    if "seconds" in settings and "examples" in settings:
        raise BadInput(f"{describe('time')} and {describe('examples')} exclude each other")
    # A length of either kind overrides one of the other kind from a weaker source.
    return {"seconds": None, "examples": None} | settings if {"seconds", "examples"} & set(settings) else settings


def from_flags(**flags: Any) -> dict[str, Any]:
    """Flags go by their key's name. Those that are None or empty were not given."""
    given = {name.replace("_", "-"): value for name, value in flags.items() if value is not None and value != []}
    return _converted({k: str(v) if isinstance(v, Path) else v for k, v in given.items()}, lambda key: f"--{key}")


def from_project(start: Path) -> dict[str, Any]:
    """From the nearest pyproject.toml at or above `start`. Its folders are relative to it."""
    path = next((each for folder in (start, *start.parents) if (each := folder / "pyproject.toml").is_file()), None)
    if path is None:
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("opdiff", {})
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path} as TOML in UTF-8: {error}") from None
    if not isinstance(table, dict):
        raise BadInput(f"tool.opdiff in {path} must be a table")
    settings = _converted(table, lambda key: f"{key} under [tool.opdiff] in {path}")
    return settings | {name: str(path.parent / settings[name]) for name in ("cases", "out") if name in settings}


def dim_bindings(dims: Sequence[str]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for text in dims:
        if not (match := re.fullmatch(r"(.+)=([0-9]{1,18})", text, re.DOTALL)):
            raise BadInput(f"--dim {text!r} is not NAME=N with a length from 0 up")
        if lengths.setdefault(match[1], int(match[2])) != int(match[2]):
            raise BadInput(f"--dim gives {match[1]!r} two lengths")
    return lengths
