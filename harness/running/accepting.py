"""Accepts cases: searches each one's other forms, tests its trigger, keeps controls, and files it under its bug."""

import re
from collections.abc import Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...engine.ir.graph import bare
from ...oracles import wire
from ...oracles.emulation import cpu_of, on_cpu
from ...oracles.process import request_for
from ...oracles.targets import TargetError
from ..baseline.case import CASE_FILE, CONTROLS_FILE, Case, Stage, Status, read_case
from ..baseline.layout import case_folders
from ..baseline.match import Known, has_site
from ..baseline.replay import Saved, State, is_covered, open_saved, replay
from ..baseline.store import Store
from ..budget import UNLIMITED
from ..errors import BadInput
from ..files import ensure_writable
from ..judging.observation import Observation
from ..judging.verdicts import Verdict
from ..reducing.predicate import Predicate
from ..reporting.bugs import group, id_of
from ..text import count, shown_path
from ..triage.causes import Unsaved
from ..triage.generalize import generalized
from ..triage.locate import Locator
from ..triage.related import related_forms
from .config import Config
from .job import Context, Job
from .ordinary import with_ordinary
from .sampling import Sampling, is_editable

_MET = Path("reports", "met-in-accepting")


def accept_all(names: Sequence[Path], reason: str, are_fixed: bool, config: Config, **labels: Any) -> Iterator[str]:
    """Yields lines that say what was done. `labels` are further fields of the cases."""
    # All are read first, so that one bad folder changes nothing.
    opened = [open_saved(folder) for name in names for folder in _folders(name, Path(config.cases), are_fixed)]
    cases = {saved: replace(saved.case or read_case(saved.folder), **labels) for saved in opened}
    stores = {saved: Store(saved.folder.absolute().parents[2 if case.entry else 0]) for saved, case in cases.items()}
    listed = {folder: Store(folder).cases() for folder in {store.folder for store in stores.values()}}
    bugs = {(folder, case.name): bug for folder in listed for bug in group(listed[folder]) for case in bug.cases}
    leads = {key: [c for c in bug.cases if c.status == Status.ACCEPTED and not c.entry] for key, bug in bugs.items()}
    for saved, case in cases.items():
        if not (reason or are_fixed or case.reason or leads.get((stores[saved].folder, case.name))):
            raise BadInput("--reason is missing or empty")
    job, met = Job(config), list[Unsaved]()
    job.save = met.append
    with job.workers:
        for saved, case in cases.items():
            store, key = stores[saved], (stores[saved].folder, case.name)
            if are_fixed:
                store.edit(case.accepted(reason or case.reason).fixed())
                yield f"marked as fixed: {saved.folder}"
                continue
            lead = next((c for c in leads.get(key, ()) if c.name != case.name and reason in ("", c.reason)), None)
            controls, words = dict[str, bytes](), "its trigger is not tested, since its target cannot start here"
            with suppress(TargetError):
                same = (c for c in (bugs[key].cases if key in bugs else ()) if _is_duplicate(c, case))
                duplicates = [open_saved(store.folder / each.path, each) for each in same]
                case, controls, words = close(job, saved, case, listed[store.folder], duplicates)
            store.renew(case := case.accepted(reason or case.reason or (lead.reason if lead else "")), controls)
            if case.entry and reason:
                store.edit(replace(read_case(store.folder / case.entry), reason=reason))
            elif lead and not case.entry and saved.case and saved.case.status != Status.ACCEPTED:
                case = store.file_under(case, lead)
            else:
                for other in bugs[key].cases if key in bugs else ():
                    leads[store.folder, other.name].append(case)
            yield f"accepted {shown_path(store.folder / case.path)}: {words}"
    for record in met:
        ensure_writable(_MET)
        Store(_MET).add(record.case, record.files)
    if met:
        yield f"{count(len(met), 'other failure')} came up on the way; see `opdiff list --cases {_MET}`"


def _is_duplicate(other: Case, case: Case) -> bool:
    """Whether another case of the same bug shows which features of this one are needless."""
    has_ops = any(form.ops == other.signature.ops for form in case.signature.forms)
    return other.name != case.name and other.status == Status.ACCEPTED and other.is_minimal and has_ops


def close(
    job: Job, saved: Saved, case: Case, others: Sequence[Case], duplicates: Sequence[Saved]
) -> tuple[Case, dict[str, bytes], str]:
    """Returns the case as its tests have corrected it, its new files, and what it is about to excuse.

    `duplicates` are other cases of its bug.
    """
    name = next(filter(case.is_about, job.config.targets), on_cpu(case.failing[0], case.cpu, case.version))
    if not is_editable(case, saved.example):
        return case, {}, "it excuses only failures like its own"
    known = Known({name: tuple(each for each in others if each.name != case.name)})
    runner = job.runner(job.recorder(Context([name], known), lambda failure: is_covered(case, failure)))
    if (replayed := replay(runner, name, saved)).state != State.HOLDS:
        return case, {}, "its trigger is not tested, since it does not fail here as it did"
    failure = next(filter(case.signature.shows_in, replayed.seen.facets), replayed.seen)
    predicate, budget = Predicate(runner, failure, job.scope), UNLIMITED.within(job.config.reduce_seconds)
    case = generalized(predicate, case, budget) if case.stage == Stage.REDUCED else case
    # An error that shows its site only on request, as Rust's do, is matched by its message and its operators.
    needs_relatives = case.is_known_by_message or not case.is_known_by_site
    related = related_forms(predicate, case.signature, budget) if needs_relatives else ()
    strangers = known.without(*(each.folder.name for each in duplicates))

    def is_ours(seen: Observation) -> bool:
        locator = Locator(runner, seen)
        return has_site(case, seen, locator) and not strangers.case_for(seen, locator)

    examples = [each.example for each in duplicates]
    forms = (*case.signature.forms, *related)
    own, *also = samplings = [Sampling(predicate, form, budget, is_ours, examples) for form in forms]
    chosen = own.controls(case.is_known_by_site or case.is_known_by_message) + own.passing_neighbour()
    chosen += [
        each for other in also for each in other.controls(is_known_by_site=False)[: None if other.form.common else 3]
    ]
    # One that passed by luck would fail a later run.
    runner.restart(name)
    controls = [each for each in chosen if runner.run(name, each).verdict == Verdict.PASS]
    case = replace(case, signature=replace(own.form, also=tuple(each.form for each in also)))
    case, files = with_ordinary(runner, failure, case, predicate.scope)
    data = wire.pack([request_for(each.proto.SerializeToString(), each.steps) for each in controls])
    return replace(case, cpu=cpu_of(name)), {CONTROLS_FILE: data, **files}, _scope(case, samplings, controls)


def _scope(case: Case, samplings: Sequence[Sampling], controls: Sized) -> str:
    own, others = samplings[0], sorted({bare(op) for each in samplings[1:] for op in each.form.ops})
    share = sum(map(own.is_inside, own.fresh)) / max(len(own.fresh), 1)
    where = f"{share:.0%} of generated {case.ops[0]} nodes" if own.fresh else f"graphs of {', '.join(case.ops)}"
    where = f"this failure in {case.site.text()}, whatever the model" if case.is_known_by_site else where
    where = f"this message from {', '.join(case.ops)}" if case.is_known_by_message else where
    where = f"any result that is {case.signature.message}" if case.signature.is_declared else where
    failing, passing = len(own.failing), len(own.passing)
    also = f", and its like in {', '.join(others)}" if others else ""
    rate = f"{failing} of {failing + passing} examples in its trigger fail"
    return f"it excuses {where}{also}; {rate}; {count(len(controls), 'control')} kept"


def _folders(name: Path, folder: Path, are_fixed: bool) -> list[Path]:
    """Returns a name's folders. A bug's are those not accepted yet, or else all that are not fixed."""
    if name.exists() or not re.fullmatch(r"bug-[0-9a-f]{6}", str(name)):
        return case_folders(name) if (name / CASE_FILE).exists() else [name]
    bugs = [bug for bug in group(Store(folder).cases()) if str(name) in map(id_of, bug.cases)]
    bugs = [bug for bug in bugs if bug.id == str(name)] or bugs
    if len(bugs) != 1:
        found = "several bugs" if bugs else "no bug"
        raise BadInput(f"{folder} has {found} {name}; see `opdiff list`, or name the cases")
    reduced = [case for case in bugs[0].cases if not case.is_pending] or bugs[0].cases
    open_ones = [case for case in reduced if case.status != Status.FIXED] or reduced
    new = [case for case in open_ones if case.status == Status.NEW and not are_fixed]
    return [folder / case.path for case in new or open_ones]
