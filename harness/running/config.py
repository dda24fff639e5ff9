"""Everything that decides what a run does, from flags and from `[tool.opdiff]` in pyproject.toml."""

import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...engine.ir.signatures import LATEST_OPSET
from ...generators.scope import OLDEST_OPSET, Scope
from ...oracles.targets import DEFAULTS, nearest
from ..errors import BadInput
from ..judging.workers import DEFAULT_MEMORY, DEFAULT_TIMEOUT
from ..triage.pipeline import DEFAULT_REDUCE_SECONDS

_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"


def _quantity(units: Mapping[str, int], kind: type = float) -> BeforeValidator:
    """Reads text such as "1h30m" as a number, and leaves anything else for the field to refuse."""
    part = f"({_NUMBER}) *({'|'.join(filter(None, units))})"

    bare = f"(?:{_NUMBER})?" if "" in units else ""

    def read(value: Any) -> Any:
        text = value.strip().lower() if isinstance(value, str) else ""
        if not text or not re.fullmatch(f"(?:{part} *){{0,4}}{bare}", text):
            return value
        return kind(sum(float(number) * units[unit] for number, unit in re.findall(f"{part}?", text)))

    return BeforeValidator(read)


_SIZE_UNITS = {prefix + suffix: 2**bits for prefix, bits in (("m", 20), ("g", 30)) for suffix in ("ib", "b", "")}
_DURATION = _quantity({"min": 60, "s": 1, "m": 60, "h": 3600, "": 1})
Names = Annotated[list[str], Field(description='a list of names, such as ["a", "b"]')]
Text = Annotated[str, Field(description="text in quotes")]
Count = Annotated[int | None, Field(ge=1, description="a whole number, 1 or more")]
Duration = Annotated[float, Field(gt=0, lt=1e15, description="a duration such as 90s, 10m or 8h"), _DURATION]


_OPSETS = f"an opset or a range within {OLDEST_OPSET}-{LATEST_OPSET}, such as 17, 13-17, 13- or -17"


def opset_range(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{0,3})(?:(-|\.\.|:)(\d{0,3}))?", text.replace(" ", ""))):
        raise ValueError(text)
    first, last = int(match[1] or 1), int((match[3] if match[2] else match[1]) or LATEST_OPSET)
    if max(first, OLDEST_OPSET) > min(last, LATEST_OPSET):
        raise ValueError(text)
    return first, min(last, LATEST_OPSET)


def _opset_text(value: Any) -> str:
    opset_range(str(value))
    return str(value)


class Config(BaseModel):
    """Users name a field by its alias, and `report.json` by its own name."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", validate_by_name=True)

    targets: Names = []
    """Empty for the default ones."""
    ops: Names = []
    exclude: Names = Field(default=[], alias="exclude-ops")
    only: Names = Field(default=[], alias="only-ops")
    dtypes: Names = []
    opset: Annotated[str, BeforeValidator(_opset_text)] = Field(default="", description=_OPSETS)
    families: Names = []
    passes: Names = []
    since: Text = ""
    around: Text = ""
    like: Text = ""
    dims: Names = []
    inputs: Names = []
    seconds: Duration | None = Field(default=None, alias="time", description="a duration such as 90s, 10m or 8h")
    examples: Count = None
    seed: int = Field(default=0, ge=0, description="a whole number, 0 or more")
    jobs: int = Field(default=1, ge=1, description="a whole number, 1 or more")
    max_nodes: int = Field(default=Scope.max_nodes, ge=1, alias="max-nodes", description="a whole number, 1 or more")
    undefined: bool = Field(default=False, description="true or false")
    witnesses: bool = Field(default=True, description="true or false")
    timeout: Duration = DEFAULT_TIMEOUT
    memory: Annotated[int, Field(ge=2**20, description="a size such as 512M or 4G"), _quantity(_SIZE_UNITS, int)] = (
        DEFAULT_MEMORY
    )
    reduce_seconds: Duration = Field(default=DEFAULT_REDUCE_SECONDS, alias="reduce-time")
    cases: Text = "cases"
    save_in: Text = Field(default="", alias="save-in")
    out: Text = Field(default="", exclude=True)
    scheduler: Text = ""

    @property
    def target_names(self) -> list[str]:
        return list(dict.fromkeys(self.targets or DEFAULTS))


_FIELDS = {field.alias or name: field for name, field in Config.model_fields.items()}
FOLDERS = ("cases", "save_in", "out", "around", "like")


def settings(values: Mapping[str, Any], describe: Callable[[str], str], *, by_name: bool = False) -> dict[str, Any]:
    """Returns the fields of a config that one source sets."""
    try:
        config = Config.model_validate(values, by_name=by_name)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        if not (field := _FIELDS.get(key) or (Config.model_fields.get(key) if by_name else None)):
            raise BadInput(f"{describe(key)} is not a setting{nearest(key, _FIELDS)}") from None
        raise BadInput(f"{describe(key)} is {values[key]!r}, but must be {field.description}") from None
    if config.seconds and config.examples:
        raise BadInput(f"{describe('time')} and {describe('examples')} exclude each other")
    # A length of either kind overrides one of the other kind from a weaker source.
    names = config.model_fields_set | ({"seconds", "examples"} if config.seconds or config.examples else set())
    return {name: getattr(config, name) for name in names}


def from_flags(**flags: Any) -> dict[str, Any]:
    """Returns the settings of flags, which go by their keys' names. Those that are None or empty were not given."""
    given = {name.replace("_", "-"): value for name, value in flags.items() if value is not None and value != []}
    return settings({k: str(v) if isinstance(v, Path) else v for k, v in given.items()}, lambda key: f"--{key}")


def project_table(start: Path) -> tuple[Path, dict[str, Any]]:
    """Returns the nearest pyproject.toml at or above `start`, and its `[tool.opdiff]`."""
    path = next((each for folder in (start, *start.parents) if (each := folder / "pyproject.toml").is_file()), None)
    if path is None:
        return start, {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {path} as TOML in UTF-8: {error}") from None
    for key in ("tool", "tool.opdiff"):
        table = table.get(key.rpartition(".")[2], {})
        if not isinstance(table, dict):
            raise BadInput(f"{key} in {path} must be a table")
    return path, table


def from_project(start: Path) -> dict[str, Any]:
    """Returns the project's settings. Their folders are relative to its pyproject.toml."""
    path, table = project_table(start)
    found = settings(table, lambda key: f"{key} under [tool.opdiff] in {path}")
    return found | {name: str(path.parent / found[name]) for name in FOLDERS if name in found}
