"""Whether a node that has not been run can meet a trigger."""

from collections.abc import Callable

from .feature import Feature, Features, FeatureSet, Kind, of_kind
from .match import GLUE
from .signature import Signature

EMPTY = ("empty input", "empty output", "filled from empty")
# The features by which such a node says what its inputs decide.
ANY_VALUES, ANY_LENGTH = "any values", "any length"


def operators(form: Signature) -> frozenset[str]:
    """Leaves out those that stand for any node which gives or reads a value."""
    return form.ops - GLUE or form.ops


def needs(form: Signature, trigger: Features, op: str) -> tuple[list[Features], Features]:
    """Returns the sets of features that nodes of an operator must each have, and the links to their producers."""
    own = frozenset(each for each in trigger if each.op == op)
    links = frozenset(each for each in of_kind(own, Kind.LINK) if each.value in operators(form))
    own = of_kind(own, ~Kind.LINK)
    # A trigger does not say which of two such nodes has a feature.
    is_shared = own and Feature(name="repeated", value=op) in trigger
    return [frozenset([each]) for each in own] if is_shared else [own], links


def is_up_to_inputs(feature: Feature, node: FeatureSet) -> bool:
    if feature.name in EMPTY or feature.kind in Kind.LENGTH | Kind.DETAIL:
        return node.has([Feature(feature.op, name=ANY_LENGTH)])
    return feature.kind in Kind.CONTENT | Kind.HAZARD and node.has([Feature(feature.op, feature.operand, ANY_VALUES)])


def is_possible(form: Signature, wanted: Features, node: FeatureSet, occurs: Callable[[Feature], bool] = bool) -> bool:
    """Whether a node has a form's dtypes, and has the features or can get them from inputs that `occurs` admits."""
    # A larger example that passed says too little about all larger ones.
    is_spared = any(node.has(each) for each in form.unless if not of_kind(each, Kind.SIZE))
    can_have = all(is_up_to_inputs(each, node) and occurs(each) for each in node.lacks(wanted))
    return can_have and not (is_spared or form.untried(node))
