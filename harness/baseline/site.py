"""Where in its target a failure lies."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


def functions_in(frames: Iterable[str]) -> tuple[str, ...]:
    """Returns frames without their lines, offsets and outer folders, which change as the target is edited or built."""
    return tuple(re.sub(r"^\S*/(?=[^/ ]+/)|:\d+|\+0x[0-9a-f]+", "", frame) for frame in frames)


def is_same_function(one: str, other: str) -> bool:
    """A stripped library has a copy of a template for each dtype, and only their source file shows it."""
    return one == other or (" of " in one and functions_in([one]) == functions_in([other]))


@dataclass(frozen=True)
class Site:
    frames: tuple[str, ...] = ()
    """Lines or functions of the target, innermost first."""
    passes: tuple[str, ...] = ()
    """The passes of an optimizer without which the model does not fail in this way."""
    makes: tuple[str, ...] = ()
    """The operators that the optimizer brings into the model."""

    def text(self, ending: str = "") -> str:
        """Returns the site as one line. `ending` is how a crashed process ended."""
        frames = " in ".join(filter(None, [ending.removeprefix("killed by "), " < ".join(self.frames)]))
        makes = f" (makes {', '.join(self.makes)})" if self.makes and self.passes else ""
        return "; ".join(filter(None, [", ".join(self.passes) + makes, frames]))
