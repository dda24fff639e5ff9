"""How much a model may ask of the engine. Past a limit it is refused by name, before it exhausts time or memory."""

from .errors import UnsupportedModel

LARGEST_RESULT = 2**28
"""The elements of one tensor. The engine holds 8 bytes for each."""
MOST_TURNS = 20_000
"""How often the bodies of one node may run, nested ones included."""
DEEPEST_NESTING = 16
DEEPEST_LOOPS = 6
"""Inference goes through a body several times, so its cost grows with a power of this."""


class BeyondLimit(UnsupportedModel):
    """The model may be valid, but it is past a stated limit."""


def check_size(what: object, elements: int, largest: int = LARGEST_RESULT) -> None:
    if elements > largest:
        raise BeyondLimit(
            f"{what} has {elements:,} elements, past the limit of {largest:,} ({largest / 2**27:.3g} GiB as float64)"
        )
