"""Everything that decides what a run does."""

from dataclasses import dataclass, field

from ..generators.scope import Scope
from ..oracles.targets import DEFAULTS
from .investigate import DEFAULT_BUDGET
from .judge import DEFAULT_MEMORY, DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Plan:
    targets: list[str] = field(default_factory=list)
    """Empty for the default ones."""
    ops: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    families: list[str] = field(default_factory=list)
    seconds: float | None = None
    examples: int | None = None
    seed: int = 0
    jobs: int = 1
    max_nodes: int = Scope.max_nodes
    undefined: bool = False
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    reduce_seconds: float = DEFAULT_BUDGET
    cases: str = "cases"
    scheduler: str = ""

    @property
    def target_names(self) -> list[str]:
        return list(dict.fromkeys(self.targets or DEFAULTS))
