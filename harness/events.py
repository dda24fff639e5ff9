"""What a run tells its listeners. `Report` folds these up, and the writers read that."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from .case import Case
from .shard import Explored


@dataclass(frozen=True)
class Started:
    versions: dict[str, str]
    ops: list[str]
    """Those that the run means to reach."""


@dataclass(frozen=True)
class Noted:
    text: str


@dataclass(frozen=True)
class Progressed:
    explored: Explored


@dataclass(frozen=True)
class Failed:
    """A case fails on a target: it was just saved, met again, or is unaccepted and still fails on replay."""

    case: Case
    folder: Path
    target: str
    hits: int = 1


@dataclass(frozen=True)
class Superseded:
    """A case of this run gave way to a smaller one for the same cause."""

    folder: Path
    successor: Path


@dataclass(frozen=True)
class Fixed:
    """A saved case no longer fails on its target."""

    case: Case
    folder: Path
    target: str
    verdict: str


@dataclass(frozen=True)
class Flaked:
    """A failure that did not recur."""

    folder: Path
    target: str
    verdict: str
    detail: str
    ops: list[str]


@dataclass(frozen=True)
class Finished:
    interrupted: bool


Event: TypeAlias = Started | Noted | Progressed | Failed | Superseded | Fixed | Flaked | Finished
Listener: TypeAlias = Callable[[Event], None]


def broadcast(*listeners: Listener) -> Listener:
    def emit(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return emit
