"""Says whether real models have a bug's form. benchmarks/everyday_forms.py counts the forms that they have."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from importlib.resources import files
from operator import and_, or_
from typing import Any, NamedTuple

from ...engine.example import Example
from ...engine.numerics.hazards import SATURATING_PAIRS
from .case import Ordinary
from .feature import MAGNITUDES, Feature, Features, FeatureSet, Kind, of_kind
from .features import model_properties, node_features
from .match import GLUE
from .possible import EMPTY, is_possible, is_up_to_inputs, needs, operators
from .signature import Signature

TABLE_FILE = "everyday.json.gz"
_ORDINARY_VALUES = ("negative", "zero", "fractional", "magnitude", "text", "all negative")
_NEVER_WRITTEN = ("undefined behaviour", "output twice", "the model ", "local functions", "inside ", "sparse ")
_STRUCTURE = ("given", "constant", "rank")
"""An example must have these where a real node has them, or its bug may need an operand absent, fed or a vector."""
_OPEN = Kind.SIZE | Kind.DETAIL | Kind.SPELLING


class Usage(NamedTuple):
    """Orders from rare to common."""

    models: int
    """How many of the counted models have the form. A model counts once, whichever tools wrote it."""
    with_operators: int
    """How many have its operators, in whatever form."""
    source: str
    """The most telling file that has the form, as "MODEL" or "MODEL by TOOL"."""


@cache
def _table() -> dict[str, Any]:
    """Returns the table of forms. It stores each set of sources as a mask of bits."""
    return json.loads(gzip.decompress(files(__package__).joinpath(TABLE_FILE).read_bytes()))


def _sources(mask: int) -> Iterator[str]:
    return (name for at, name in enumerate(_table()["sources"]) if mask >> at & 1)


@cache
def _count(mask: int) -> int:
    return len({name.partition(" by ")[0] for name in _sources(mask)})


@cache
def _nodes(op: str) -> list[tuple[FeatureSet, int]]:
    """Returns each form in which models have an operator, with the sources that have it."""
    entry = _table()["operators"].get(op, {"features": [], "nodes": []})
    listed = [Feature(op, *each) for each in entry["features"]]
    rows = ((frozenset(listed[at] for at in places), int(mask, 16)) for mask, *places in entry["nodes"])
    return [(FeatureSet(frozenset([op]), row, of_kind(row, Kind.CHOICE)), mask) for row, mask in rows]


def is_ordinary(feature: Feature) -> bool:
    """Whether the inputs of a working model bring about a feature that the model itself does not fix."""
    if feature.name in ("extreme", "not finite") or (feature.name == "magnitude" and feature.at_least >= MAGNITUDES[1]):
        # transformers hides a token with the lowest float, and torch with -inf. The mask is added before a Softmax.
        return feature.operand.endswith(("mask", "attention_bias")) or feature.op == "Softmax"
    if feature.name in EMPTY:
        # A decoder's first step joins new keys to an empty cache.
        return (feature.op, feature.name) == ("Concat", "empty input")
    if (feature.operand, feature.name) == ("indices", "negative"):
        # Ids and positions that are fed or computed count from the front.
        return False
    # Quantizers use the whole range of a byte, and real tensors are longer than those that were counted.
    is_size = feature.kind in Kind.LENGTH | Kind.DETAIL
    return is_size or feature.name in _ORDINARY_VALUES or feature.value == SATURATING_PAIRS


def _with_trigger(form: Signature, trigger: Features, op: str) -> int:
    """Returns the sources that have what a trigger needs of one operator."""
    entry = _table()["operators"].get(op)
    versions = [int(each.value) for each in form.choices if (each.op, each.name) == (op, "version")]
    # An exporter writes whichever opset it is asked for, so only versions older than all that were seen are rare.
    if not entry or max(versions, default=entry["versions"][0]) < entry["versions"][0]:
        return 0
    # Leaving out an input by an empty name is a habit of a writer, whatever the operator. torch's exporter has it.
    parts, links = needs(form, trigger - {Feature(op, "input", "unnamed")}, op)
    masks = [int(entry["producers"].get(f"{each.operand} {each.value}", "0"), 16) for each in links]
    for part in parts:
        masks.append(reduce(or_, (mask for node, mask in _nodes(op) if is_possible(form, part, node, is_ordinary)), 0))
    return reduce(and_, masks)


@cache
def usage(signature: Signature) -> Usage:
    """Returns how common a signature's forms are. One file must have all the operators of a form as it needs them."""
    with_form = with_ops = 0
    for form in (each for each in signature.forms if each.ops):
        ops = operators(form)
        with_ops |= reduce(and_, (reduce(or_, (mask for _, mask in _nodes(op)), 0) for op in ops))
        # A bug that ends as soon as an axis has two elements is not met by tensors of real sizes.
        is_tiny = any((each.name, each.at_least) == ("length", 2) for passing in form.unless for each in passing)
        for trigger in () if is_tiny else form.triggers:
            if not any(each.name == "model" and each.value.startswith(_NEVER_WRITTEN) for each in trigger):
                with_form |= reduce(and_, (_with_trigger(form, trigger, op) for op in ops))
    return Usage(_count(with_form), _count(with_ops), next(_sources(with_form), ""))


@lru_cache(maxsize=4096)
def _nearest(op: str, own: FeatureSet) -> tuple[int, int]:
    """Returns in how many features a node differs from the nearest real ones, and the sources that have those."""
    rows = _nodes(op)
    always_set = [each for each in rows[0][0].features if each.name == "set" and all(r.has([each]) for r, _ in rows)]
    found = defaultdict[int, int](int)
    for row, mask in rows:
        extra = (each for each in row.lacks(own.features) if not (is_up_to_inputs(each, row) and is_ordinary(each)))
        lacking = own.lacks([*always_set, *(each for each in row.features if each.name in _STRUCTURE)])
        found[len([*extra, *lacking])] |= mask
    return min(found.items())


@lru_cache(maxsize=256)
def nearest_usage(example: Example) -> tuple[Usage, int]:
    """Returns the models that have an example's very nodes, and in how many features it differs from the nearest."""
    nodes, mask = example.model.graph.nodes, -1
    differences = sum(each.startswith(_NEVER_WRITTEN) for each in model_properties(example))
    for node in [each for each in nodes if each.op not in GLUE] or nodes:
        if not _nodes(node.op):
            return Usage(0, 0, ""), 1
        entry, found = _table()["operators"][node.op], node_features(node, example)
        own = of_kind((each for each in found if each.name != "version"), ~(_OPEN | Kind.LINK))
        number, sources = _nearest(node.op, FeatureSet(frozenset([node.op]), own))
        differences += number + any(int(each.value) < entry["versions"][0] for each in found if each.name == "version")
        links = (f"{each.operand} {each.value}" for each in of_kind(found, Kind.LINK) if each.value not in GLUE)
        mask = reduce(and_, (int(entry["producers"].get(each, "0"), 16) for each in links), mask & sources)
    mask = 0 if differences else mask
    return Usage(_count(mask), _count(mask), next(_sources(mask), "")), differences


def in_words(found: Usage | Ordinary) -> str:
    share = f"{found.models or 'none'} of the {_count(-1)} that were counted"
    return f"{share}, such as {found.source}" if found.source else share
