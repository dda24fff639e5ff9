"""The nodes of a user's model that can meet a known bug."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ...engine.errors import InvalidModel
from ...engine.ir.graph import Node
from ..baseline.feature import Feature, Features
from ..baseline.features import SYMBOLIC
from ..baseline.possible import is_possible, needs, operators
from ..baseline.signature import Signature
from ..errors import BadInput
from .loading import open_model
from .static_features import static_features

# The other properties of a whole model cannot be told from one node, and are taken for granted.
_TOLD_BY_A_NODE = {SYMBOLIC, Feature(name="model", value="an output that is read too")}


class AffectedNodes:
    def __init__(self, path: Path) -> None:
        try:
            with TemporaryDirectory(prefix="opdiff-") as scratch:
                self._features = static_features(open_model(path, Path(scratch)).model)
        except InvalidModel as error:
            raise BadInput(f"{path} is not a valid model: {error}") from None
        self._makers = {name: node for node in self._features for name in node.outputs if name}
        self._by_op = defaultdict(list)
        for node in self._features:
            self._by_op[node.op].append(node)

    def names(self, signatures: Iterable[Signature]) -> list[str]:
        """Returns the nodes that can meet any of the signatures, in the model's order."""
        forms = (form for each in signatures for form in each.forms if operators(form) <= self._by_op.keys())
        met = {node for form in forms for trigger in form.triggers for node in self._meeting(form, trigger)}
        return [node.name or next(filter(None, node.outputs), node.op) for node in self._features if node in met]

    def _meeting(self, form: Signature, trigger: Features) -> Iterator[Node]:
        """Yields each connected set of nodes that has all the form's operators as the trigger needs them."""
        wanted = {op: needs(form, trigger, op) for op in operators(form)}
        met = {
            node: {(op, part) for part in parts if is_possible(form, part, self._features[node])}
            for op, (parts, links) in wanted.items()
            for node in self._by_op[op]
            if len(parts) > 1 or self._features[node].has(links)
        }
        groups = {node: {node} for node, parts in met.items() if parts}
        for node in groups if len(wanted) > 1 else ():
            for maker in (each for each in map(self._makers.get, node.inputs) if each and each in groups):
                joined = groups[node] | groups[maker]
                groups |= dict.fromkeys(joined, joined)
        for group in {id(each): each for each in groups.values()}.values():
            has_parts = set().union(*(met[node] for node in group)) == {(op, p) for op in wanted for p in wanted[op][0]}
            rest = (trigger & _TOLD_BY_A_NODE).union(*(links for _, links in wanted.values()))
            if has_parts and all(any(self._features[node].has([each]) for node in group) for each in rest):
                yield from group
