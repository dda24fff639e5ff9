"""Where in its target a failure lies."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    frames: tuple[str, ...] = ()
    """Lines or functions of the target, innermost first."""
    passes: tuple[str, ...] = ()
    """Of an optimizer: without these, the model does not fail so."""
    makes: tuple[str, ...] = ()
    """The operators that the optimizer brings into the model."""

    def text(self, ending: str = "") -> str:
        """`ending` is that of a crash."""
        frames = " in ".join(filter(None, [ending.removeprefix("killed by "), " < ".join(self.frames)]))
        makes = f" (makes {', '.join(self.makes)})" if self.makes and self.passes else ""
        return "; ".join(filter(None, [", ".join(self.passes) + makes, frames]))
