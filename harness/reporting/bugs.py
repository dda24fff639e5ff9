"""Groups cases into bugs, and ranks those. It is a view: only signatures make a failure known."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import repeat

from ...engine.facts import facts
from ...engine.ir.dtypes import ALL, NAMES
from ...oracles.targets import BUILT_IN, product_of
from ..baseline.case import Case, Class, Status
from ..baseline.everyday import usage
from ..baseline.feature import ORDINARY_NAMES, Feature, Kind
from ..baseline.possible import operators
from ..baseline.signature import Signature
from ..judging.verdicts import Verdict

# Sizes and plain values only make a wrong result show. Other features choose the code that gives it.
_ONLY_SHOWS_IT = Kind.SIZE | Kind.RANK | Kind.LINK | Kind.SPELLING | Kind.DETAIL
_PLAIN_NAMES = {*ORDINARY_NAMES, "magnitude", "tiny", "extreme", "NaN"}
_LINE = re.compile(r":\d+")


class Severity(StrEnum):
    """Worst first."""

    CRASH = "crash"
    WRONG = "wrong"
    ERROR = "error"
    INEXACT = "inexact"


def severity_of(case: Case) -> Severity:
    if case.verdict.is_fatal or case.verdict == Verdict.ERROR:
        return Severity.CRASH if case.verdict.is_fatal else Severity.ERROR
    # The message of a wrong value names a shortcut.
    return Severity.INEXACT if case.signature.slight or case.signature.message else Severity.WRONG


def rarity(case: Case) -> tuple[int, int]:
    """Returns a key that is least for the form that most real models have, and then for the commonest operators."""
    found = usage(case.signature)
    return -(case.ordinary or found).models, -found.with_operators


def class_of(case: Case) -> Class:
    """Returns the class that the rules give. A function body that cannot even run is a plain bug of onnx."""
    if case.documented or case.signature.is_declared:
        return Class.BY_DESIGN
    if case.in_body and case.verdict == Verdict.VALUE:
        return Class.UNCLEAR
    return Class.EVERYDAY if rarity(case)[0] else Class.UNUSUAL


def owner_of(case: Case) -> str:
    """Returns the product whose code is at fault."""
    product = product_of(case.target)
    original = BUILT_IN[product].baseline if product in BUILT_IN and BUILT_IN[product].is_port else ""
    is_shared = original in case.answers and case.answers[original]["verdict"].is_finding
    return case.owner or ("onnx" if case.in_body else original if is_shared else product)


def id_of(case: Case) -> str:
    """Returns an id that follows from the symptom and the site or trigger, so that all machines agree on it."""
    identity = json.dumps([product_of(case.target), severity_of(case), next(_keys(case))], default=sorted)
    return f"bug-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"


@dataclass(frozen=True)
class Bug:
    cases: tuple[Case, ...]
    """The most telling first."""

    @property
    def lead(self) -> Case:
        return self.cases[0]

    @property
    def id(self) -> str:
        return id_of(min(self.cases, key=lambda case: (case.is_pending, bool(case.entry), case.found, id_of(case))))

    @property
    def target(self) -> str:
        return product_of(self.lead.target)

    @property
    def owner(self) -> str:
        return owner_of(min(self.cases, key=lambda case: bool(case.entry)))

    @property
    def heading(self) -> str:
        return self.target if self.owner == self.target else f"{self.owner}, seen in {self.target}"

    @cached_property
    def class_(self) -> Class:
        return min([c.class_ for c in self.cases if c.class_] or map(class_of, self.cases), key=list(Class).index)

    @property
    def is_bug(self) -> bool:
        return self.class_ in (Class.EVERYDAY, Class.UNUSUAL)

    @property
    def severity(self) -> Severity:
        return min(map(severity_of, self.cases), key=list(Severity).index)

    @property
    def site(self) -> str:
        located = max(self.cases, key=lambda case: bool(case.site.frames or case.site.passes))
        return located.site.text(located.signature.ending)

    @property
    def status(self) -> str:
        return "pending" if self.lead.is_pending else self.lead.status

    @cached_property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(op for case in self.cases for op in (*case.ops, *case.other_ops)))

    @cached_property
    def rank(self) -> tuple[object, ...]:
        """Orders by class, then harm. A silent wrong result under default options is as bad as a crash."""
        harm = 0 if self.severity == Severity.WRONG and "[" not in self.target else list(Severity).index(self.severity)
        return list(Class).index(self.class_), harm, min(map(rarity, self.cases)), len(self.lead.ops), self.lead.name

    def to_json(self) -> dict[str, object]:
        names = ("id", "target", "owner", "class_", "severity", "site", "ops")
        return {name.rstrip("_"): getattr(self, name) for name in names}


def _marks(form: Signature) -> frozenset[str]:
    return frozenset(e.wording for e in form.triggers[0] if e.kind not in _ONLY_SHOWS_IT and e.name not in _PLAIN_NAMES)


def _by_trigger(form: Signature) -> Iterator[Hashable]:
    """Gives keys for the same operators with the same trigger, and for kin if the trigger or error is specific."""
    if form.is_specific or _marks(form):
        kin = frozenset(facts(op).kin or op for op in operators(form))
        yield form.message, kin, form.is_specific or _marks(form)
        if form.is_specific and _marks(form):
            yield operators(form), _marks(form)
        return
    # Kernels for different dtypes are different code.
    slot = min((each[:3] for each in form.choices if each.name == "dtype"), default=None)
    dtypes = [NAMES[each] for each in ALL if slot and Feature(*slot, NAMES[each]) in form.choices] or [""]
    yield from ((form.message, operators(form), dtype) for dtype in dtypes)


def _keys(case: Case) -> Iterator[Hashable]:
    """Gives a case's keys. Cases of one product and severity that share any of them are one bug."""
    site, seen = case.site, case.signature
    frames = () if case.verdict == Verdict.TIMEOUT else site.frames
    if seen.is_declared:
        yield seen.message
    elif frames and case.verdict == Verdict.CRASH:
        yield frames[0], seen.ending
    elif site.passes:
        # Where it brings operators in or fails in its own words, the passes before the last only prepare the way.
        is_refusal = case.verdict == Verdict.ERROR
        passes = site.passes[-1:] if site.makes or is_refusal else site.passes
        yield passes, site.makes, case.verdict, is_refusal and seen.message
        # Whatever trips over a broken rewrite has its own words for it.
        yield from ((site.passes, case.verdict, operators(form)) for form in seen.forms if is_refusal)
    elif frames and _LINE.search(frames[0]):
        yield from ((frames[0], each) for each in (seen.message, operators(seen)))
    else:
        # An error that names no line comes from code that all operators share.
        place = frames[:1], seen.ending, case.verdict == Verdict.TIMEOUT
        yield from ((place, key) for form in seen.forms for key in _by_trigger(form))
        yield from ((place, operators(form)) for form in seen.forms if frames)
        yield from [(case.hint, *sorted(case.ops))] if case.hint.endswith("ignored") else ()


def _weight(case: Case) -> tuple[object, ...]:
    progress = case.is_pending, list(Status).index(case.status), case.flaky, not case.is_minimal
    return progress, rarity(case)[0], bool(case.entry), rarity(case), len(case.ops), case.name


def group(cases: Iterable[Case]) -> list[Bug]:
    """Returns the bugs, worst first. One entry or one id is one bug. Short of that, two reasons make two."""
    likely, certain, groups = defaultdict(list), defaultdict(list), dict[str, list[Case]]()
    for case in cases:
        for shared in _keys(case):
            likely[product_of(case.target), severity_of(case), shared].append(case)
        for key in [case.entry] if case.entry else [case.name, id_of(case)]:
            certain[key].append(case)
        groups[case.name] = [case]
    for is_certain, (first, *others) in (*zip(repeat(True), certain.values()), *zip(repeat(False), likely.values())):
        for other in others:
            own, theirs = groups[first.name], groups[other.name]
            if own is not theirs and (
                is_certain
                or not all(any(c.reason for c in each) for each in (own, theirs))
                or first.reason == other.reason
            ):
                own += theirs
                groups |= dict.fromkeys((case.name for case in theirs), own)
    bugs = (Bug(tuple(sorted(same, key=_weight))) for same in {id(each): each for each in groups.values()}.values())
    return sorted(bugs, key=lambda bug: bug.rank)
