"""Reads cases of earlier formats as today's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...oracles.process import OUT_OF_MEMORY
from ..judging.symptom import place_of
from ..judging.verdicts import Verdict
from .layout import read_model
from .signature import Signature


def from_format_1(signature: Signature, detail: str, worst: Mapping[str, object], folder: Path) -> Signature:
    """Its signatures name no ending, NaN or output. The rest of the case shows which they were."""
    if signature.verdict == Verdict.CRASH:
        signature = replace(signature, ending=OUT_OF_MEMORY if OUT_OF_MEMORY in detail else detail.partition(".")[0])
    if signature.verdict.is_wrong_result:
        _, model = read_model(folder)
        expected, actual = (str(worst.get(role, "")).count("nan") for role in ("expected", "actual"))
        nan = signature.verdict == Verdict.VALUE and ("got nan" in detail or actual > expected) and not signature.slight
        signature = replace(
            signature, nan=nan, outputs=frozenset(place_of(name, model) for name in model.graph.outputs)
        )
    shown = (replace(f, ending=signature.ending, nan=signature.nan, outputs=signature.outputs) for f in signature.also)
    return replace(signature, also=tuple(shown))
