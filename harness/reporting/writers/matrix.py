"""The support matrix: what became of each operator and dtype on a target, and which bugs name them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....engine.facts import facts
from ....engine.ir.dtypes import NAMES
from ....engine.ir.graph import bare
from ....engine.ir.signatures import LATEST_OPSET, signature
from ....engine.registry import OPERATORS
from ....oracles.targets import BUILT_IN, product_of
from ...baseline.signature import Signature
from ...judging.verdicts import Verdict
from ..worklist import Worklist

_ANY_DTYPE = ""


class Cell(NamedTuple):
    state: str
    """One of "new", "pending", "known", "failed", "partial", "pass", "unsupported" and "inconclusive"."""
    number: int
    """The examples that decide the state."""
    counts: Mapping[str, int]
    links: list[str]
    """The ids on the page of the bugs and pending failures that name it."""


def _dtypes(form: Signature, op: str) -> set[str]:
    """Returns the columns in which a form stands, which go by the operand that `tally.dtype_of` reads."""
    declared = signature(op, LATEST_OPSET, *OPERATORS.dialects(op)[:1])
    if not declared:
        return {_ANY_DTYPE}
    operands = [p for p in declared.inputs + declared.outputs if any(t[:6] == "tensor" for t in declared.types[p.type])]
    kind = next((each.type for each in operands[facts(op).data_input :]), None)
    if kind and len(declared.dtypes[kind]) == 1:
        return {NAMES[declared.dtypes[kind][0]]}
    names = {each.name for each in operands if each.type == kind}
    return {each.value for each in form.choices if each.op == op and each.operand in names} or {_ANY_DTYPE}


def _named(worklist: Worklist, target: str) -> Iterator[tuple[str, str, str, str]]:
    """Yields each operator and dtype that a finding names, with its state and id, the worst states first."""
    built_in = BUILT_IN.get(product_of(target))
    for item in worklist.new + worklist.pending + worklist.known:
        for card in item.cards:
            entry = card.entry
            state = "known" if entry.status == "known" else "pending" if entry.pending else "new"
            # What an optimizer shares with its baseline is reported against the baseline.
            if entry.target == target or (built_in and built_in.baseline == product_of(entry.target)):
                forms = card.as_seen.signature.forms
                yield from (
                    (op, dtype, state, item.id) for form in forms for op in form.ops for dtype in _dtypes(form, op)
                )


def _cell(counts: Mapping[str, int], named: list[tuple[str, str]], outcome: str) -> Cell:
    """Returns one cell. `outcome` is that of the failures which no finding names."""
    failed = sum(number for verdict, number in counts.items() if Verdict(verdict).is_finding)
    if named or failed:
        state = min((state for state, _ in named), key=["new", "pending", "known"].index, default=outcome)
        return Cell(state, failed, counts, list(dict.fromkeys(link for _, link in named)))
    verdict = next(each for each in (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED) if each in counts)
    is_partial = verdict == Verdict.PASS and Verdict.UNSUPPORTED in counts
    return Cell("partial" if is_partial else verdict.value, counts[verdict], counts, [])


def matrix(worklist: Worklist, target: str) -> dict[str, dict[str, Cell]]:
    """Returns a target's cells, by operator and dtype."""
    support = {op: dict(row) for op, row in worklist.report.targets[target].support.items()}
    named = defaultdict(list)
    for op, dtype, state, link in _named(worklist, target):
        named[op, dtype].append((state, link))
        if dtype != _ANY_DTYPE:
            support.setdefault(op, {}).setdefault(dtype, {})
    # The counts do not say which failure had which outcome, unless all had the same.
    outcomes = {str(each).replace("flaky", "new") for each, n in worklist.report.outcomes(target).items() if n}
    outcome = outcomes.pop() if len(outcomes) == 1 else "failed"
    return {
        op: {dtype: _cell(counts, named[op, dtype] + named[op, _ANY_DTYPE], outcome) for dtype, counts in row.items()}
        for op, row in sorted(support.items(), key=lambda pair: (bare(pair[0]), pair[0]))
    }
