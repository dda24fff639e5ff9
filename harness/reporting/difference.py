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
    relative_gap: float | None = None
    """The largest gap over the output's largest magnitude, which is what `--rtol` limits."""
    bound: float | None = None
    """The largest gap that the user's limit allows."""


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
    reason: str = ""


@dataclass
class Difference:
    first: str
    second: str
    limit: dict[str, float] | None = None
    runs: int = 0
    made_up: list[str] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)
    """The operators whose results came from onnxruntime."""
    outputs: list[OutputPair] = field(default_factory=list)
    divergence: Place | None = None
    pair: list[str] = field(default_factory=list)
    """The text of the two reduced models."""
    nodes: list[NodeError] = field(default_factory=list)
    """In the second model's order."""
    keep: list[str] = field(default_factory=list)
    """The names of the first model's nodes that a copy in less precision has to leave as they are."""
    keep_meets: str = ""
    """The limit that such a copy meets on the engine, as flags."""
    node_count: int = 0
    """Of the first model, if there are nodes to keep."""
    is_quantized: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def is_same(self) -> bool:
        return not self.divergence and all(each.is_same for each in self.outputs)

    @property
    def ranked(self) -> list[NodeError]:
        return sorted((each for each in self.nodes if each.added), key=lambda each: -each.added)
