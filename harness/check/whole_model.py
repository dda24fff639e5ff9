"""Judges the outputs that a target gives for a user's model as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...engine.example import Example
from ...engine.facts import facts
from ...engine.numerics.tensor import Feeds, Plain
from ...engine.trace.trace import Trace
from ...oracles import wire
from ..judging.blame import ENGINE
from ..judging.compare import compare
from ..judging.inferred_shapes import compare_claim
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..models.limit import Limit
from ..models.tracing import borrowed
from ..reporting.events import OutputResult
from .outputs import Output, reference, unjudged_source
from .probing import Prober

_NODE_BY_NODE = "each node is right for the inputs that the target gave it"
_OWN_CHOICES = "given the target's own random numbers, ties and roundings"
_UNSEEN_CHOICES = "it depends on choices that the target does not show; give the output with --expect"


class WholeModel:
    def __init__(self, runner: Runner, traces: Sequence[Trace], expected: Feeds, limit: Limit | None) -> None:
        """Takes one trace for each step. `expected` has the user's own outputs for the first."""
        self._runner, self.traces, self._expected, self.limit = runner, traces, expected, limit
        self._names = list(traces[0].model.graph.outputs)
        values = [{name: reference(trace, name) for name in self._names if name in trace.store} for trace in traces]
        self.example: Example = replace(
            traces[0].opened,
            steps=tuple(trace.feeds for trace in traces),
            known_values=values,
            undefined=any(len(each) < len(self._names) for each in values),
        )

    def results(self, seen: Observation, probers: Sequence[Prober] = ()) -> list[OutputResult]:
        """Returns one result for each output and step, by the engine. `probers` may look into the target's run."""
        answer, target, results = seen.answer, self._runner.workers.target(seen.target), list[OutputResult]()
        for step, trace in enumerate(self.traces):
            outputs = [Output(seen.target, name, step, self.limit) for name in self._names]
            actual = self._actual(seen, step)
            if not (actual and target.adapter):
                verdict = seen.verdict if seen.fails or not target.adapter else Verdict(answer.failure or Verdict.SHAPE)
                results += [each.result(verdict, answer.message or seen.judgement.detail) for each in outputs]
            elif target.infers:
                for output in (each for each in outputs if each.name in trace.store):
                    claim = compare_claim(trace.store.value(output.name), actual[output.name])
                    results.append(output.result(claim.verdict, claim.detail))
            else:
                results += self._judged(outputs, trace, actual, probers[step] if probers else None)
        return results

    def with_expected(self, seen: Observation, results: Sequence[OutputResult]) -> list[OutputResult]:
        """Judges by the user's own output, unless that agrees with a result which the engine finds wrong."""
        actual, decided = self._actual(seen, 0), []
        for result in results:
            if result.output in self._expected and result.output in actual:
                output = Output(seen.target, result.output, 0, self.limit)
                own = output.by_expected(self.traces[0], self._expected[output.name], actual[output.name])
                result = own if Verdict(own.verdict).is_finding or not Verdict(result.verdict).is_finding else result
            decided.append(result)
        return decided

    def _actual(self, seen: Observation, step: int) -> Feeds:
        if seen.target == ENGINE:
            store = self.traces[step].store
            return {name: store.plain(name) for name in self._names if name in store}
        outputs = seen.answer.outputs[step] if seen.answer.outputs else ()
        return dict(zip(self._names, outputs)) if len(outputs) == len(self._names) else {}

    def _judged(
        self, outputs: Sequence[Output], trace: Trace, actual: Feeds, prober: Prober | None
    ) -> list[OutputResult]:
        results = {each: each.by_engine(trace, actual[each.name]) for each in outputs}

        def doubted() -> list[Output]:
            wrong = (each for each, result in results.items() if result.verdict != Verdict.PASS)
            return [each for each in wrong if not unjudged_source(trace, each.name)]

        if prober and doubted() and trace.open:
            results |= self._by_own_choices(prober, {each: results[each] for each in doubted()}, actual)
        if prober and (left := [each for each in doubted() if _may_be_rounding(results[each])]):
            results |= {each: each.result(Verdict.PASS, _NODE_BY_NODE) for each in _explained(prober, left, actual)}
        return list(results.values())

    def _by_own_choices(
        self, prober: Prober, results: Mapping[Output, OutputResult], actual: Feeds
    ) -> dict[Output, OutputResult]:
        """Takes the results of the open nodes from the target, checks them, and lets the engine go on from there."""
        trace, runner = prober.trace, self._runner
        names = [name for node in trace.open for name in (*node.reads, *node.outputs) if name in trace.makers]
        names = [name for name in names if trace.makers[name].op != "Constant"]
        if not (shown := prober.observed(names)):
            unseen = (each for each in results if _is_random(trace, each.name))
            return {each: each.result(Verdict.INCONCLUSIVE, _UNSEEN_CHOICES) for each in unseen}
        guided = Trace(trace.opened, trace.feeds, trace.scratch, taken={name: shown[name] for name in names})
        guided.run(lambda example: borrowed(runner, example, [prober.name]), runner.workers.check_time)
        judgements = ((name, compare(allowed, shown[name])) for name, allowed in guided.allowed.items())
        wrong = {trace.makers[name]: each for name, each in judgements if each.verdict.is_finding}
        settled = {}
        for output in results:
            own, other = (output.by_engine(guided, each[output.name]) for each in (actual, shown))
            do_choices_matter = output.by_engine(trace, shown[output.name]).verdict != Verdict.PASS
            if node := next(filter(wrong.__contains__, trace.ancestors([output.name])), None):
                own = output.result(wrong[node].verdict, f"the result of {node} is wrong: {wrong[node].detail}")
            elif _is_random(trace, output.name) and _outline(actual[output.name]) == _outline(shown[output.name]):
                own = other
            # The run that shows its choices may choose otherwise. That is no excuse if they make no difference.
            elif own.verdict != Verdict.PASS and other.verdict == Verdict.PASS and do_choices_matter:
                own = output.result(Verdict.INCONCLUSIVE, _UNSEEN_CHOICES)
            settled[output] = replace(own, detail=own.detail or _OWN_CHOICES)
        return settled


def _may_be_rounding(result: OutputResult) -> bool:
    return not result.has_limit and (result.verdict != Verdict.INCONCLUSIVE or result.error is not None)


def _outline(plain: Plain) -> object:
    """Returns what two runs with other random numbers have in common."""
    array = plain if isinstance(plain, np.ndarray) else np.zeros(())
    return array.dtype, array.ndim, bool((array != array).any())


def _is_random(trace: Trace, name: str) -> bool:
    return not trace.random.isdisjoint(trace.ancestors([name]))


def _explained(prober: Prober, outputs: Sequence[Output], actual: Feeds) -> list[Output]:
    """Returns the outputs that the target gives alike with every value shown, if then no node is wrong."""
    trace = prober.trace
    outputs = [each for each in outputs if each.name in trace.makers and each.name not in trace.constant]
    nodes = trace.ancestors(each.name for each in outputs)
    # Those that fail alone come first, since one of them most often ends the search.
    likely = [each.nodes for each in prober.suspects if not each.nodes[1:] and each.nodes[0] in nodes]
    rounds = prober.wrong_in_place(likely), prober.wrong_in_place([[node] for node in nodes])
    # Radii say too little about these nodes for their silence to clear an output.
    is_blind = any(node.subgraphs or node in trace.nonconforming or facts(node.op).break_ties for node in nodes)
    if any(map(any, rounds)) or is_blind:
        return []
    return [x for x in outputs if {wire.pack(run[x.name]) for run in prober.outputs} == {wire.pack(actual[x.name])}]
