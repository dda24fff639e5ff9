"""Notes which passes of an optimizer in Python change a model."""

from collections.abc import Callable
from functools import wraps
from typing import Any

FIRED: dict[str, bool] = {}
"""For each pass that is watched, whether it has changed the model that was last loaded."""


def watch(owner: Any, attribute: str, name: str, has_fired: Callable[[Any], object] = bool) -> None:
    """Wraps a function or method, whose result tells whether the pass has fired."""
    function, FIRED[name] = getattr(owner, attribute), False

    @wraps(function)
    def watched(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        FIRED[name] = FIRED.get(name) or bool(has_fired(result))
        return result

    setattr(owner, attribute, watched)


def watch_argument(owner: Any, attribute: str, name: str, outline: Callable[[Any], object]) -> None:
    """Wraps a function that edits its first argument, if this release has it. It fires if the outline changes."""
    if not (function := getattr(owner, attribute, None)):
        return
    FIRED[name] = False

    @wraps(function)
    def watched(graph: Any, *arguments: Any, **named: Any) -> Any:
        before = outline(graph)
        result = function(graph, *arguments, **named)
        FIRED[name] = FIRED[name] or outline(graph) != before
        return result

    setattr(owner, attribute, watched)
