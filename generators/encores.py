"""Other contents for a model that has been drawn. They cost far less than a new model, for opdiff and for a runtime."""

from collections.abc import Mapping

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.evaluate import evaluate
from ..engine.example import Example
from ..engine.numerics.tensor import Tensor
from ..engine.registry import resolve
from .builder import LARGEST_TENSOR
from .contents import Need, contents
from .draws import Draws

_FEW_ATTRIBUTES = 3


def is_worth_an_encore(example: Example, needs: Mapping[str, Need]) -> bool:
    """Where elements are only moved, or where there are many attributes to vary, a new model shows more."""
    if not needs or len(example.steps) > 1 or len(example.model.graph.nodes) > 1 or example.undefined:
        return False
    operator, declared = resolve(example.model.graph.nodes[0], example.model)
    has_elements = any(example.steps[0][name].size for name in needs)
    return has_elements and not operator.moves and len(declared.attributes) <= _FEW_ATTRIBUTES


def encore(draws: Draws, example: Example, needs: Mapping[str, Need]) -> Example | None:
    """`needs` names the inputs that may change. None if the new contents do not fit the model."""
    [feeds] = example.steps
    feeds = feeds | {name: contents(draws, feeds[name].dtype, feeds[name].shape, need) for name, need in needs.items()}
    try:
        values = evaluate(example.model, feeds, LARGEST_TENSOR)
    except (InvalidModel, UnsupportedModel):
        return None
    pairs = ((values[name], example.values[0][name]) for name in example.model.graph.outputs)
    if not all(isinstance(new, Tensor) and isinstance(old, Tensor) and new.shape == old.shape for new, old in pairs):
        return None
    other = Example(example.model, (feeds,))
    other.__dict__.update(values=[values], proto=example.proto, serialized=example.serialized)
    return other
