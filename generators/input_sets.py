"""Further inputs for a model that has been drawn. They cost far less than a new model, as it stays loaded."""

from collections.abc import Mapping

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.evaluate import evaluate
from ..engine.example import Example
from ..engine.numerics.tensor import Tensor
from ..engine.registry import resolve
from .builder import LARGEST_TENSOR
from .contents import Need, contents
from .draws import Draws


def depends_on_contents(example: Example, needs: Mapping[str, Need]) -> bool:
    """Whether other contents can show more. They cannot where elements are only moved, or are of every kind."""
    if len(example.steps) > 1 or example.undefined or not any(example.steps[0][name].size for name in needs):
        return False
    computing = (node for node in example.model.graph.nodes if not resolve(node, example.model)[0].moves)
    return example.is_small and any(node.op not in ("Shape", "Size", "Constant") for node in computing)


def with_other_inputs(draws: Draws, example: Example, needs: Mapping[str, Need], turn: int) -> Example | None:
    """Returns the model with new contents in the inputs that `needs` names, or None if they do not fit it."""
    feeds = dict(example.steps[0])
    for at, (name, need) in enumerate(needs.items()):
        # Two operands of one class, such as two with edges, meet each other. One alone meets usual values.
        feeds[name] = contents(
            draws, feeds[name].dtype, feeds[name].shape, need, None if at and draws.chance() else turn
        )
    try:
        values = evaluate(example.model, feeds, LARGEST_TENSOR)
    except (InvalidModel, UnsupportedModel):
        return None
    pairs = ((values[name], example.values[0][name]) for name in example.model.graph.outputs)
    if not all(isinstance(new, Tensor) and isinstance(old, Tensor) and new.shape == old.shape for new, old in pairs):
        return None
    return Example(example.model, (feeds,), known_values=[values], written=example.proto)
