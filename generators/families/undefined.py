"""Well-formed models on inputs whose result the specification leaves undefined. A runtime may refuse, but not die."""

import numpy as np

from ...engine.example import Example, complete_undefined
from ...engine.ir.dtypes import INTEGERS, limits
from ...engine.ir.graph import Graph, Model
from ..builder import LARGEST_TENSOR
from ..nodes import Builder
from ..strategies import family

# Those with an integer operand that divides or addresses.
_OPS = (
    "Div",
    "Mod",
    "Gather",
    "GatherElements",
    "GatherND",
    "Scatter",
    "ScatterElements",
    "ScatterND",
    "ReverseSequence",
    "MaxUnpool",
    "NegativeLogLikelihoodLoss",
    "SoftmaxCrossEntropyLoss",
    "RotaryEmbedding",
    "com.microsoft::RotaryEmbedding",
    "com.microsoft::GroupQueryAttention",
    "RoiAlign",
    "SequenceAt",
)


@family("undefined", _OPS, share=2, optional=True)
def undefined(g: Builder) -> Example:
    """A valid node, with hostile values put into its integer operands, constant or not."""
    g.aim_at(g.focus)
    g.max_nodes = 1
    g.grow(g.focus)
    valid = g.finish()
    graph, feeds = valid.model.graph, dict(valid.steps[0])
    constants = {name: np.asarray(stored) for name, stored in graph.initializers.items()}
    for table in (feeds, constants):
        for name, array in table.items():
            if isinstance(array, np.ndarray) and array.dtype in INTEGERS and array.size and g.chance(0.7):
                low, high = limits(array.dtype)
                table[name] = array = array.copy()
                array.flat[g.integer(0, array.size - 1) :] = g.choice((0, max(low, -1), low, high, min(high, 1000)))
    model = Model(Graph(graph.nodes, graph.inputs, graph.outputs, constants), valid.model.opsets, valid.model.dialect)
    return complete_undefined(model, [feeds], LARGEST_TENSOR)
