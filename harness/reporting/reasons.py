"""Why a case fails, in plain words: what it needs, who agrees, and where the specification says so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ...engine.ir.graph import bare
from ...oracles.descriptions import Link, description_of
from ...oracles.targets import product_of
from ..baseline.case import Case, Stage, TargetResult
from ..baseline.everyday import in_words, usage
from ..baseline.feature import Feature, Features, Kind
from ..baseline.releases import release_order
from ..baseline.signature import Signature
from ..judging.verdicts import Verdict
from ..text import one_line

_IMPLIES = {"equals": "not default", "NaN": "not finite", "reaches": "nonzero"}
_MOST_LISTED = 6
BRIEF = ("Documented", "Site", "Trigger", "Length", "Releases")
"""The reasons that a list of bugs gives."""


def listed(words: Iterable[str], last: str = "and") -> str:
    *most, final = words
    return f"{', '.join(most)} {last} {final}" if most else final


def _worded(trigger: Features, names_ops: bool) -> str:
    implied = {Feature(each.op, each.operand, _IMPLIES[each.name]) for each in trigger if each.name in _IMPLIES}
    parts = defaultdict(list)
    # The model itself shows how its nodes are connected.
    for each in sorted(each for each in trigger - implied if each.kind != Kind.LINK and each.name != "repeated"):
        parts[f"{bare(each.op)}: " if names_ops and each.op else ""].append(each.wording)
    return "; ".join(op + ", ".join(words) for op, words in parts.items())


def some(names: Iterable[str], last: str = "and") -> str:
    names = sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))
    is_long = len(names) > _MOST_LISTED + 1
    return listed([*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED} more"] if is_long else names, last)


def _choices(signature: Signature, name: str) -> Iterator[str]:
    """Words the dtypes or the versions of a signature. `name` is "dtype" or "version"."""
    slots = sorted({each[:3] for each in signature.choices if each.name == name})
    for slot in slots:
        failing, passed, spared = (
            {each.value for each in features if each[:3] == slot}
            for features in (signature.choices, signature.passed, signature.spared - signature.passed)
        )
        noun = "" if name == "dtype" else "version " if len(failing) == 1 else "versions "
        parts = [noun + some(failing)]
        if passed:
            parts.append(f"{some(passed)} {'passes' if len(passed) == 1 else 'pass'}")
        if spared and name == "version":
            parts.append(f"not {some(spared, 'or')}")
        if len(slots) <= 2 or passed:
            yield " ".join(filter(None, [bare(slot[0]) if len(signature.ops) > 1 else "", slot[1], "; ".join(parts)]))


def _needs(case: Case) -> Iterator[tuple[str, str]]:
    signature, names_ops = case.signature, len(case.signature.ops) > 1
    # The other triggers of a pattern are mostly its operands the other way round.
    triggers = dict.fromkeys(_worded(each, names_ops) for each in signature.triggers[: 1 if names_ops else 3])
    yield "Trigger", "; or ".join(triggers) if all(triggers) else "none: the plainest such model fails"
    yield "Not with", "; or ".join(_worded(each, names_ops) for each in signature.unless[:3])
    yield "Length", f"from {case.threshold}; {case.threshold - 1} passes" if case.threshold else ""
    if case.stage == Stage.GENERALIZED:
        yield "Dtypes", ". ".join(_choices(signature, "dtype"))
        yield "Opsets", ". ".join(_choices(signature, "version"))
    yield "Real models", in_words(case.ordinary or usage(signature))
    yield "Also in", ", ".join(case.other_ops)
    yield "Looks", ", ".join(sorted(signature.looks))
    yield "Behaves as if", case.hint


def _agreement(case: Case) -> Iterator[tuple[str, str]]:
    others = {name.partition("@")[0]: said for name, said in case.answers.items() if not case.is_about(name)}
    backing = [name for name, said in others.items() if said["verdict"] == Verdict.PASS]
    same = [name for name, said in others.items() if said.get("same")]
    failing = [name for name, said in others.items() if said["verdict"].is_finding and name not in same]
    if not case.undefined:
        verb = "agrees" if len(backing) == 1 else "agree"
        support = f"{listed(backing)} {verb}" if backing else "no other oracle confirms it"
        yield "Expected by", f"opdiff's engine, written from the specification; {support}"
    yield "Same result", listed(same) if same else ""
    yield "Fails too", listed(failing) if failing else ""


def history(answers: Mapping[str, TargetResult]) -> str:
    """Names the first release that fails, and the first that passes after it."""
    judged = (said for said in answers.values() if said["verdict"].is_finding or said["verdict"] == Verdict.PASS)
    ordered = sorted(judged, key=lambda said: release_order(said["version"]))
    fails = [said["verdict"].is_finding for said in ordered]
    if len({said["version"] for said in ordered}) < 2 or not any(fails):
        return ""
    first, last = fails.index(True), len(fails) - fails[::-1].index(True)
    before = f"; {ordered[first - 1]['version']} passes" if first else ", the oldest that was tried"
    after = f"; fixed in {ordered[last]['version']}" if ordered[last:] else ""
    return f"first fails in {ordered[first]['version']}{before}{after}"


def reasons(case: Case) -> dict[str, str]:
    """Returns what is known of a case's failure, by label."""
    own = {name: said for name, said in case.answers.items() if product_of(name) == product_of(case.target)}
    rows = [
        ("Documented", case.signature.message if case.signature.is_declared else case.documented),
        ("Function body", "onnx's own body of the operator fails in this way" if case.in_body else ""),
        ("Site", case.site.text(case.signature.ending)),
        *(_needs(case) if case.is_minimal else ()),
        ("Rate", f"{case.rate:.0%} of its reruns failed" if 0 < case.rate < 1 else ""),
        ("Releases", history(own)),
        *_agreement(case),
    ]
    return {label: one_line(text) for label, text in rows if text}


def specifications(case: Case) -> list[Link]:
    """Returns a link for each operator, to the newest version that fails."""
    versions = [each for each in case.signature.choices if each.name == "version" and each.value.isdecimal()]
    newest = {op: max((int(each.value) for each in versions if each.op == op), default=0) for op in case.signature.ops}
    return [link for op in sorted(newest) if (link := description_of(op, newest[op]))]
