"""What to tell the owner of a float16 or quantized copy: the nodes to keep, and whether a CPU would hide the error."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.numerics.tensor import Feeds
from ...engine.trace.keep import nodes_to_keep
from ...engine.trace.mixed_precision import Halved, MixedPrecision, mixed_precision
from ...engine.trace.trace import Trace
from ..judging.runner import Runner
from ..models.limit import Limit
from ..reporting.difference import Difference
from .distance import error, is_within

_USUAL_LIMIT = Limit(rtol=0.01)
_MARGIN = 0.75
"""A converter's copy rounds a little otherwise than the engine's model of it."""


@dataclass(frozen=True)
class Advice:
    copy: Trace
    outputs: Mapping[str, str]
    """The original's name for each output of the copy."""
    limit: Limit | None
    result: Difference

    def give(self, mixture: MixedPrecision, others: Iterable[Trace], runner: Runner, tick: Callable[[], None]) -> None:
        """Adds advice on what to keep. It has to hold on `others` too, the original's runs on further inputs."""
        first, copy, result = mixture.original, self.copy, self.result
        if self._is_good(first, {name: copy.store.plain(own) for own, name in self.outputs.items()}, 1):
            result.notes.append(f"B has less precision, and is within --rtol {_USUAL_LIMIT.rtol} on these inputs.")
            return
        result.is_quantized = not isinstance(mixture, Halved)
        if not result.is_quantized and self._is_good(first, self._on_a_cpu(runner), 1):
            result.notes.append("onnxruntime on a CPU hides this: it computes 16-bit nodes in float32. A GPU does not.")
        try:
            mixtures = filter(None, (mixed_precision(each, copy) for each in others))
            kept = nodes_to_keep([mixture, *mixtures], self._is_good, error, tick)
        except (InvalidModel, UnsupportedModel) as cause:
            result.notes.append(f"The engine cannot try which nodes to keep: {cause}")
            return
        if not kept:
            result.notes.append("The precision of the nodes does not account for the difference.")
            return
        result.keep = [node.name or next(filter(None, node.outputs)) for node in kept]
        result.keep_meets = " ".join(f"--{k} {v}" for k, v in (self.limit or _USUAL_LIMIT)._asdict().items() if v)
        result.node_count = len(first.model.graph.nodes)
        if not all(node.name for node in kept):
            result.notes.append("A node without a name is listed by its first output. Name it so before you convert.")

    def _is_good(self, original: Trace, actual: Feeds, share: float = _MARGIN) -> bool:
        limit = Limit(*(share * each for each in self.limit or _USUAL_LIMIT))
        return all(is_within(original.store.plain(name), actual.get(name), limit) for name in self.outputs.values())

    def _on_a_cpu(self, runner: Runner) -> Feeds:
        example = replace(self.copy.opened, steps=(self.copy.feeds,), undefined=True)
        outputs = runner.run("onnxruntime", example).answer.outputs
        pairs = zip(example.model.graph.outputs, outputs[0] if outputs else ())
        return {self.outputs[name]: value for name, value in pairs if name in self.outputs}
