"""Why a case fails, in plain words: what it needs, who agrees, and where the specification says so."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import onnx

from ...engine.ir.graph import bare, domain_of
from ...oracles.targets import product_of
from ..baseline.case import Case, Said
from ..baseline.releases import release_order
from ..baseline.signature import Signature
from ..baseline.traits import Traits
from ..judging.verdicts import Verdict
from ..text import count, one_line

_CONTRIB = "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md"
_RUNG = re.compile(r"\d+(?=\+)|(?<=from )(16|2\^\d+)$")
_WORDINGS = (
    (r"^(\S+) rank (\d)\+$", r"\1 has rank \2 or more"),
    (r"^(\S+) rank 0$", r"\1 is a scalar"),
    (r"^(\S+) from (16|2\^\d+)$", r"\1 reaches \2"),
    (r"^(\S+) (negative|fractional|tiny|extreme)$", r"\1 holds \2 values"),
    (r"^(\S+) zero$", r"\1 holds a zero"),
    (r"^(\S+) NaN$", r"\1 holds a NaN"),
    (r"^(\S+) not finite$", r"\1 is not all finite"),
    (r"^(\S+) unlike (\S+)$", r"\1 has another shape than \2"),
    (r"^(\S+) not default$", r"\1 is not its default"),
    (r"^(\S+) (set|constant|nonzero|optional)$", r"\1 is \2"),
    (r"^has (\S+)$", r"\1 is given"),
    (r"^gives (\S+)$", r"\1 is asked for"),
    (r"^(\S+) (\d+)\+$", r"\1 reaches \2"),
    (r"(\d+)\+", r"\1 or more"),
)
_WIRING = re.compile(r" from [A-Za-z]\S*$|^\S+ twice$")
"""The model shows how its nodes are connected."""
_MOST_LISTED = 6


class Link(NamedTuple):
    text: str
    address: str


def listed(words: Iterable[str], last: str = "and") -> str:
    *most, final = words
    return f"{', '.join(most)} {last} {final}" if most else final


def _worded(trigger: Traits, names_ops: bool) -> str:
    def height(text: str) -> int:
        rung = _RUNG.search(text)
        base, _, power = rung[0].partition("^") if rung else ("0", "", "")
        return int(base) ** int(power or 1)

    texts = {_RUNG.sub("", text): text for text in sorted((each.text for each in trigger), key=height)}.values()
    # What is implied by something more exact goes too.
    said = {text.partition(" = ")[0] + " not default" for text in texts if " = " in text}
    said |= {text.removesuffix("NaN") + "not finite" for text in texts if text.endswith(" NaN")}
    said |= {text.rpartition(" ")[0] + " nonzero" for text in texts if text.endswith("+")}
    parts = defaultdict(list)
    for op, _, words in (text.rpartition(": ") for text in sorted(set(texts) - said) if not _WIRING.search(text)):
        for pattern, wording in _WORDINGS:
            words = re.sub(pattern, wording, words)
        parts[bare(op) if names_ops else ""].append(words)
    return "; ".join(f"{op}: " * bool(op) + ", ".join(words) for op, words in parts.items())


def _choices(signature: Signature, *, are_versions: bool) -> Iterator[str]:
    def some(names: Iterable[str], last: str = "and") -> str:
        names = sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))
        more = [f"{len(names) - _MOST_LISTED} more"] * (len(names) > _MOST_LISTED + 1)
        return listed(names[:_MOST_LISTED] + more if more else names, last)

    slots = [slot for slot in signature.choices if slot.endswith(" version") == are_versions]
    for slot in slots:
        failing, passed = signature.choices[slot], signature.passed.get(slot, frozenset())
        others = signature.spared.get(slot, frozenset()) - passed
        label = bare(slot).removesuffix(" version") if len(signature.ops) > 1 or not are_versions else ""
        text = f"version{'s' * (len(failing) > 1)} {some(failing)}" if are_versions else some(failing)
        text += f"; {some(passed)} pass{'es' * (len(passed) == 1)}" if passed else ""
        text += f"; not {some(others, 'or')}" if others and are_versions else ""
        if len(slots) <= 2 or passed:
            yield " ".join(filter(None, [label.rpartition(" ")[2] if len(signature.ops) == 1 else label, text]))


def _needs(case: Case) -> Iterator[tuple[str, str]]:
    signature, names_ops = case.signature, len(case.signature.ops) > 1
    # The other triggers of a pattern are mostly its operands the other way round.
    triggers = dict.fromkeys(_worded(each, names_ops) for each in signature.triggers[: 1 if names_ops else 3])
    plainest = "whatever gives this error" if signature.is_distinct else "none: the plainest such model fails"
    yield "Trigger", "; or ".join(triggers) if all(triggers) else plainest
    yield "Not with", "; or ".join(_worded(each, names_ops) for each in signature.unless[:3])
    yield "Length", f"from {case.threshold}; {case.threshold - 1} passes" if case.threshold else ""
    yield "Dtypes", ". ".join(_choices(signature, are_versions=False))
    yield "Opsets", ". ".join(_choices(signature, are_versions=True))
    yield "Also in", ", ".join(signature.other_ops)
    texts = len(signature.other_messages)
    yield "Also as", f"{count(texts, 'other error text')}, which case.json lists" if texts else ""


def _agreement(case: Case) -> Iterator[tuple[str, str]]:
    others = {name.partition("@")[0]: said for name, said in case.answers.items() if not case.is_about(name)}
    backing = [name for name, said in others.items() if said["verdict"] == Verdict.PASS]
    same = [name for name, said in others.items() if said.get("same")]
    failing = [name for name, said in others.items() if said["verdict"].is_finding and name not in same]
    if not case.undefined:
        support = f"{listed(backing)} agree{'s' * (len(backing) == 1)}" if backing else "no other oracle confirms it"
        yield "Expected by", f"opdiff's engine, written from the specification; {support}"
    yield "Same result", listed(same) if same else ""
    yield "Fails too", listed(failing) if failing else ""


def history(answers: Mapping[str, Said]) -> str:
    """Of several releases: the first that fails, and the first that passes after it."""
    judged = (said for said in answers.values() if said["verdict"].is_finding or said["verdict"] == Verdict.PASS)
    ordered = sorted(judged, key=lambda said: release_order(said["version"]))
    fails = [said["verdict"].is_finding for said in ordered]
    if len({said["version"] for said in ordered}) < 2 or not any(fails):
        return ""
    first, last = fails.index(True), len(fails) - fails[::-1].index(True)
    before = f"; {ordered[first - 1]['version']} passes" if first else ", the oldest that was tried"
    after = f"; fixed in {ordered[last]['version']}" if ordered[last:] else ""
    return f"first fails in {ordered[first]['version']}{before}{after}"


def reasons(case: Case) -> list[tuple[str, str]]:
    """Each with its label."""
    own = {name: said for name, said in case.answers.items() if product_of(name) == product_of(case.target)}
    rows = [
        ("Site", case.site.text(case.signature.ending)),
        *(_needs(case) if case.minimal else ()),
        ("Rate", f"{case.rate:.0%} of its reruns failed" if 0 < case.rate < 1 else ""),
        ("Releases", history(own)),
        *_agreement(case),
    ]
    return [(label, one_line(text)) for label, text in rows if text]


def specifications(case: Case) -> list[Link]:
    """Of each operator, in the newest version that fails."""
    links = []
    for op in sorted(case.signature.ops):
        name, version = (
            bare(op),
            max(map(int, filter(str.isdecimal, case.signature.choices.get(f"{op} version", ()))), default=0),
        )
        if domain_of(op) == "com.microsoft" and name.isidentifier():
            links.append(Link(f"com.microsoft.{name}", f"{_CONTRIB}#com.microsoft.{name}"))
        elif onnx.defs.has(name, domain_of(op)):
            page = f"https://onnx.ai/onnx/operators/onnx_{domain_of(op).replace('.', '')}_{name}.html"
            anchor = f"#{domain_of(op).replace('.', '-')}-{name.lower()}-{version}".replace("#-", "#")
            links.append(Link(f"{name}-{version}", page + anchor) if version else Link(name, page))
    return links
