"""Tries what the owner of a model could do about a failure, until the target gets the whole model right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...oracles.targets import TargetError
from ...oracles.workarounds import workarounds
from ..judging.verdicts import Verdict
from ..reporting.events import Workaround
from .findings import Findings
from .probing import Prober
from .whole_model import WholeModel


def find_workaround(
    findings: Findings, whole: WholeModel, name: str, path: str, passes: Sequence[str]
) -> Workaround | None:
    example, target = whole.example, findings.runner.workers.target(name)
    # Fixed dims are of no use to a decoder, whose steps differ in their lengths.
    feeds = example.steps[0] if len(example.steps) == 1 else {}
    shapes = {key: feed.shape for key, feed in feeds.items() if isinstance(feed, np.ndarray)}
    for tried in workarounds(target, example.proto, path, shapes, passes):
        probers = [Prober(findings, tried.target, trace, without=list(tried.without)) for trace in whole.traces]
        edited = replace(example, written=tried.model or example.written)
        try:
            seen = probers[0].run(edited)
        except TargetError:
            continue
        if not seen.verdict.is_fatal:
            findings.excuse(edited)
        # Only a model that draws random numbers needs a look into the run, and an edit would be lost in that.
        results = whole.results(seen, probers if whole.traces[0].random and not tried.model else ())
        if all(each.verdict == Verdict.PASS for each in results):
            return Workaround(name, tried.summary, tried.code)
    return None
