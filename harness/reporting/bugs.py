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
from ...oracles.targets import product_of
from ..baseline.case import Case, Status
from ..baseline.everyday import usage
from ..baseline.feature import Feature, Kind
from ..baseline.possible import operators
from ..baseline.signature import Signature
from ..judging.verdicts import Verdict

# Sizes and plain values only make a wrong result show. Other features choose the code that gives it.
_ONLY_SHOWS_IT = Kind.SIZE | Kind.RANK | Kind.LINK | Kind.SPELLING | Kind.DETAIL
_PLAIN_NAMES = {"set", "nonzero", "requested", "reaches", "count", "magnitude"}
_PLAIN_NAMES |= {"negative", "zero", "fractional", "tiny", "extreme", "NaN"}
_WIDESPREAD, _WORDS_OF_A_NAME = 5, 8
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
    """Is least for the form that most real models have, and then for the operators that most have."""
    found = usage(case.signature)
    return -found.models, -found.with_operators


def id_of(case: Case) -> str:
    """An id follows from a bug's symptom and site, or else its trigger, so that other runs and machines agree on it."""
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
    def severity(self) -> Severity:
        return severity_of(self.lead)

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
        plainest = min(map(rarity, self.cases))
        return list(Severity).index(self.severity), plainest, len(self.lead.ops), self.target, self.lead.name


def _marks(form: Signature) -> frozenset[str]:
    return frozenset(e.wording for e in form.triggers[0] if e.kind not in _ONLY_SHOWS_IT and e.name not in _PLAIN_NAMES)


def _kin(form: Signature) -> frozenset[str]:
    return frozenset(facts(op).kin or op for op in operators(form))


def _by_trigger(form: Signature) -> Iterator[Hashable]:
    """The same operators with the same trigger; or kin, where the trigger or an error's text names something."""
    is_named = form.verdict == Verdict.ERROR and len(form.message.split()) >= _WORDS_OF_A_NAME
    if is_named or _marks(form):
        yield form.message, _kin(form), is_named or _marks(form)
        if is_named and _marks(form):
            yield operators(form), _marks(form)
        return
    # Kernels for different dtypes are different code.
    slot = min((each[:3] for each in form.choices if each.name == "dtype"), default=None)
    dtypes = [NAMES[each] for each in ALL if slot and Feature(*slot, NAMES[each]) in form.choices] or [""]
    yield from ((form.message, operators(form), dtype) for dtype in dtypes)


def _keys(case: Case) -> Iterator[Hashable]:
    """Cases of one product and severity that share any of these are one bug."""
    site, seen = case.site, case.signature
    frames = () if case.verdict == Verdict.TIMEOUT else site.frames
    if frames and case.verdict == Verdict.CRASH:
        yield frames[0], seen.ending
    elif site.passes:
        # Where it brings operators in or fails in its own words, the passes before the last only prepare the way.
        is_refusal = case.verdict == Verdict.ERROR
        yield (
            site.passes[-1:] if site.makes or is_refusal else site.passes,
            site.makes,
            case.verdict,
            is_refusal and seen.message,
        )
        # Whatever trips over a broken rewrite has its own words for it.
        yield from ((site.passes, case.verdict, operators(form)) for form in seen.forms if is_refusal)
    elif frames and _LINE.search(frames[0]):
        yield from ((frames[0], each) for each in (seen.message, operators(seen)))
    else:
        # An error that names no line comes from code that all operators share.
        place = frames[:1], seen.ending, case.verdict == Verdict.TIMEOUT
        yield from ((place, key) for form in seen.forms for key in _by_trigger(form))
        yield from ((place, operators(form)) for form in seen.forms if frames)


def _special_cases(cases: list[Case]) -> Iterator[list[Case]]:
    """Of wrong results without a site: one that needs all that another needs, and more, is that one's bug again."""
    alike = defaultdict(list)
    for case in cases:
        if case.verdict.is_wrong_result and not case.site.passes and (marks := _marks(case.signature)):
            alike[_kin(case.signature), case.signature.message].append((marks, case))
    for same in alike.values():
        for marks, case in same:
            wider = [(theirs, other) for theirs, other in same if theirs < marks]
            yield from ([case, other] for _, other in sorted(wider, key=lambda pair: len(pair[0]))[-1:])


def _narrowed(cases: list[Case]) -> list[list[Case]]:
    """A few kernels may each compute float64 in float32. Where many do, the whole runtime does."""
    narrowed = [case for case in cases if case.signature.is_narrowing and not case.site.passes]
    return [narrowed] if len({_kin(case.signature) for case in narrowed}) >= _WIDESPREAD else []


def _across_releases(cases: list[Case]) -> Iterator[list[Case]]:
    """Lines move from release to release."""
    alike = defaultdict(list)
    for case in (each for each in cases if each.site.frames and not each.site.passes):
        alike[_LINE.sub("", case.site.frames[0]), case.signature.message, case.signature.ending].append(case)
    for same in alike.values():
        lines = {(case.version, case.site.frames[0]) for case in same}
        if 1 < len(lines) == len({version for version, _ in lines}) == len({line for _, line in lines}):
            yield same


def _links(cases: list[Case]) -> Iterator[list[Case]]:
    """Yields lists of cases that are one bug. It takes cases of one product and severity."""
    sharing = defaultdict(list)
    for case in cases:
        for key in _keys(case):
            sharing[key].append(case)
    yield from (*sharing.values(), *_across_releases(cases), *_special_cases(cases), *_narrowed(cases))


def _weight(case: Case) -> tuple[object, ...]:
    return (
        case.is_pending,
        list(Status).index(case.status),
        bool(case.entry),
        case.flaky,
        not case.is_minimal,
        rarity(case),
        len(case.ops),
        case.name,
    )


def group(cases: Iterable[Case]) -> list[Bug]:
    """Returns the bugs, worst first. One entry or one id is one bug. Short of that, two reasons make two."""
    kinds, certain, groups = defaultdict(list), defaultdict(list), dict[str, list[Case]]()
    for case in cases:
        kinds[product_of(case.target), severity_of(case)].append(case)
        for key in [case.entry] if case.entry else [case.name, id_of(case)]:
            certain[key].append(case)
        groups[case.name] = [case]
    likely = [same for kind in kinds.values() for same in _links(kind)]
    for is_certain, (first, *others) in (*zip(repeat(True), certain.values()), *zip(repeat(False), likely)):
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
