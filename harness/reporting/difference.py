"""What `opdiff diff` found."""

from dataclasses import dataclass, field

FORMAT = 1


@dataclass(frozen=True)
class OutputPair:
    first: str
    second: str
    """Either is empty if that model lacks the output."""
    is_same: bool
    largest_gap: float | None = None
    error: float | None = None
    """Here and below: the root mean square of the differences, relative to that of the first model's values."""
    detail: str = ""


@dataclass(frozen=True)
class Place:
    first: str
    second: str
    detail: str


@dataclass(frozen=True)
class NodeError:
    first: str
    second: str
    added: float
    """By this node, and those before it that have no counterpart."""
    accumulated: float


@dataclass
class Difference:
    first: str
    second: str
    runs: int = 0
    made_up: list[str] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)
    """The operators whose results came from onnxruntime."""
    outputs: list[OutputPair] = field(default_factory=list)
    parting: Place | None = None
    pair: list[str] = field(default_factory=list)
    """The text of the two reduced models."""
    nodes: list[NodeError] = field(default_factory=list)
    """In the second model's order."""

    @property
    def is_same(self) -> bool:
        return not self.parting and all(each.is_same for each in self.outputs)

    @property
    def ranked(self) -> list[NodeError]:
        return sorted((each for each in self.nodes if each.added), key=lambda each: -each.added)
