"""opdiff's own ONNX implementation, written from the specification. docs/python.md describes the public names."""

from onnx import ModelProto

from .errors import InvalidModel, UnsupportedModel
from .evaluate import evaluate
from .inference.shapes import analyse, annotated
from .ir.proto import from_proto
from .numerics.tensor import Feeds, Plain, to_plain

__all__ = ["InvalidModel", "UnsupportedModel", "infer_shapes", "run"]


def run(model: ModelProto, feeds: Feeds) -> list[Plain]:
    """The model's outputs: arrays in the model's dtypes, lists for sequences and None for empty optionals."""
    parsed = from_proto(model)
    values = evaluate(parsed, feeds)
    return [to_plain(values[name]) for name in parsed.graph.outputs]


def infer_shapes(model: ModelProto) -> ModelProto:
    """A copy of the model that declares the dtype and symbolic shape of every value it can."""
    return annotated(model, analyse(model))
