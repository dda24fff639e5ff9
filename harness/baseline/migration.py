"""Turns the `case.json` of an earlier format into today's."""

import re
from pathlib import Path
from typing import Any

from ...oracles.process import OUT_OF_MEMORY
from ..judging.observation import SITE_FRAMES
from ..judging.symptom import place_of
from .feature import Feature, strongest
from .features import EQUATION_FORMS, TEXT_FORMS
from .layout import read_model
from .site import functions_in

# Formats 1 and 2 held each feature as a sentence. The first pattern that fits names it.
_SENTENCES = {
    "length": r"an axis of (?P<at_least>\d+)\+",
    "elements": r"(?P<at_least>\d+)\+ elements",
    "count": r"(?P<at_least>\d+)\+ (?P<operand>\w+)",
    "empty input": "an empty input",
    "empty output": "an empty output",
    "filled from empty": "elements from an empty input",
    "repeated key": "a repeated key",
    "broadcasts": "broadcasts",
    "unnamed": r"an (?P<operand>\w+) named as empty",
    "given": r"has (?P<operand>\S+)",
    "requested": r"gives (?P<operand>\S+)",
    "equals": r"(?P<operand>\S+) = (?P<value>.*)",
    "equation": rf"(?P<operand>equation) (?P<value>{'|'.join(EQUATION_FORMS)})",
    "text": rf"(?P<operand>\S+) (?P<value>{'|'.join(TEXT_FORMS)})",
    "scalar": r"(?P<operand>\S+) rank 0",
    "rank": r"(?P<operand>\S+) rank (?P<at_least>\d+)\+",
    "extent": r"(?P<operand>\S+) (?P<value>first|last) axis (?P<at_least>\d+)\+",
    "reaches": r"(?P<operand>\S+) (?P<at_least>\d+)\+",
    "magnitude": r"(?P<operand>\S+) from (?P<at_least>\d+)",
    "producer": r"(?P<operand>\S+) from (?P<value>\S+)",
    "unlike": r"(?P<operand>\S+) unlike (?P<value>\S+)",
    "": r"(?P<operand>\S+) (?P<name>(not |all |holds )?\S+)",
    "hazard": "(?P<value>.*)",
}


def _feature(sentence: str) -> Feature:
    op, _, words = sentence.replace("2^24", str(2**24)).replace("from 2^53", f"from {2**53}").partition(": ")
    if not words:
        twice = re.fullmatch(r"(\S+) twice", sentence)
        return Feature(name="repeated", value=twice[1]) if twice else Feature(name="model", value=sentence)
    name, match = next((name, m) for name, form in _SENTENCES.items() if (m := re.fullmatch(form, words, re.DOTALL)))
    found: dict[str, Any] = {"name": name} | match.groupdict()
    found["at_least"] = int(found.get("at_least", 0))
    return Feature(op, **found)


def _choices(slots: dict[str, list[str]]) -> list[Feature]:
    triples = ((*slot.split(" ", 1), value) for slot, values in slots.items() for value in values)
    return [
        Feature(op, "", "version", value) if operand == "version" else Feature(op, operand, "dtype", value)
        for op, operand, value in triples
    ]


def _signature(old: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    new = old | shared | {"also": [_signature(each, shared) for each in old.get("also", ())]}
    new |= {key: [strongest(map(_feature, each)) for each in old[key]] for key in ("triggers", "unless") if key in old}
    return new | {key: _choices(old.get(key, {})) for key in ("choices", "spared", "passed")}


def _symptom_of_format_1(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Returns the ending, NaN and outputs that a signature of format 1 lacks, from the rest of the case."""
    signature, detail = data["signature"], data.get("detail", "")
    if signature["verdict"] == "crash":
        return {"ending": OUT_OF_MEMORY if OUT_OF_MEMORY in detail else detail.partition(".")[0]}
    if signature["verdict"] not in ("value", "shape", "dtype"):
        return {}
    _, model = read_model(folder)
    expected, actual = (str(data.get("worst", {}).get(role, "")).count("nan") for role in ("expected", "actual"))
    nan = signature["verdict"] == "value" and ("got nan" in detail or actual > expected) and not signature["slight"]
    return {"nan": nan, "outputs": [place_of(name, model) for name in model.graph.outputs]}


def migrated(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Takes a case of format 1 or 2."""
    signature = _signature(data["signature"], _symptom_of_format_1(data, folder) if data["format"] == 1 else {})
    if signature["verdict"] == "error":
        signature["functions"] = functions_in(data.get("site", {}).get("frames", [])[:SITE_FRAMES])
    stage = "raw" if data.get("pending") else "generalized" if data.get("minimal", True) else "unreduced"
    return data | {"signature": signature, "stage": stage} | ({} if data.get("recurs", True) else {"rate": 0.0})
