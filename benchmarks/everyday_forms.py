"""Counts the forms of nodes in folders of models, and writes the table by which opdiff tells what is everyday.

python benchmarks/public_models.py FOLDER
python benchmarks/written_models.py FOLDER
python benchmarks/everyday_forms.py FOLDER...
"""

import argparse
import gzip
import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opdiff.engine.errors import InvalidModel
from opdiff.engine.ir.signatures import LATEST_OPSET, signature
from opdiff.harness import baseline
from opdiff.harness.baseline.everyday import TABLE_FILE
from opdiff.harness.baseline.feature import Feature, Features, FeatureSet, Kind, of_kind
from opdiff.harness.baseline.possible import ANY_LENGTH
from opdiff.harness.errors import BadInput
from opdiff.harness.models.loading import open_model
from opdiff.harness.models.static_features import static_features


def form_of(node: FeatureSet) -> Features:
    """Returns a node's own features. Its lengths are left open, since most of the models are shrunk."""
    [op] = node.ops
    kept = of_kind(node.features | node.choices, ~(Kind.LINK | Kind.LENGTH))
    # Attributes such as a number of heads are rounded down to a power of two, which merges many forms.
    return frozenset(
        each._replace(at_least=2 ** (each.at_least.bit_length() - 1)) if each.at_least > 8 else each
        for each in kept | {Feature(op, name=ANY_LENGTH)}
        if each.op and each.name != "version"
    )


def counted(paths: list[Path]) -> dict[str, Any]:
    sources: list[str] = []
    nodes, producers, versions = defaultdict(dict), defaultdict(dict), defaultdict(set)
    for path in paths:
        try:
            with TemporaryDirectory() as scratch:
                found = static_features(open_model(path, Path(scratch)).model)
        except (BadInput, InvalidModel) as error:
            print(f"left out: {path.stem}: {str(error)[-150:]}")
            continue
        bit = 1 << len(sources)
        sources.append(path.stem)
        for node, features in found.items():
            versions[node.op].update(int(each.value) for each in features.choices if each.name == "version")
            for link in of_kind(features.features, Kind.LINK):
                name = f"{link.operand} {link.value}"
                producers[node.op][name] = producers[node.op].get(name, 0) | bit
            # A node of unknown dtypes would pass for one of any.
            if any(each.name == "dtype" for each in features.choices) or not _has_choice(node.op):
                form = form_of(features)
                nodes[node.op][form] = nodes[node.op].get(form, 0) | bit
    operators = {}
    for op, forms in sorted(nodes.items()):
        listed = sorted(frozenset().union(*forms))
        operators[op] = {
            "versions": sorted(versions[op]),
            "features": [each[1:] for each in listed],
            "nodes": sorted([f"{mask:x}", *sorted(map(listed.index, form))] for form, mask in forms.items()),
            "producers": {name: f"{mask:x}" for name, mask in sorted(producers[op].items())},
        }
    return {"sources": sources, "operators": operators}


def _has_choice(op: str) -> bool:
    declared = signature(op, LATEST_OPSET)
    return bool(declared and any(len(each) > 1 for each in declared.dtypes.values()))


def order(path: Path) -> tuple[object, ...]:
    """Published models come first and then exporters, so that the first source of a form is the most telling."""
    model, _, tool = path.stem.partition(" by ")
    return bool(tool), not tool.startswith(("torch", "skl")), model.startswith("torch's"), tool, model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path(baseline.__file__).with_name(TABLE_FILE))
    chosen = parser.parse_args()
    table = counted(sorted((path for folder in chosen.folders for path in folder.glob("*.onnx")), key=order))
    chosen.out.write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))
    forms = sum(len(each["nodes"]) for each in table["operators"].values())
    print(f"{len(table['sources'])} files, {len(table['operators'])} operators, {forms} forms")
