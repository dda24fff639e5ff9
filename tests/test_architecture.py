"""Every operator has its parts, and imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from opdiff.engine.ir.signatures import LATEST_OPSET, standard_ops
from opdiff.engine.registry import OPERATORS
from opdiff.generators.nodes import GENERATORS, opset_spans
from opdiff.oracles.lowering import LOWERINGS

ROOT = Path(__file__).parents[1]
HARNESS_ORDER = [
    *("__init__", "errors", "budget", "text", "files", "onnx_files"),
    *("judging", "baseline", "reducing", "triage", "reporting", "models", "running", "check", "diff"),
    *("cli", "pytest_plugin", "__main__"),
]
MAY_IMPORT = {"engine": set(), "generators": {"engine"}, "oracles": {"engine"}}


@pytest.mark.parametrize("op", sorted({*standard_ops(), *OPERATORS.ops()}))
def test_an_operator_has_all_its_parts(op):
    found = OPERATORS.find(op, LATEST_OPSET, *OPERATORS.dialects(op)[:1])
    assert found, "no shape rule and kernel"
    assert op in GENERATORS.ops() and opset_spans(op), "no generator"
    assert op in LOWERINGS.ops() or op in standard_ops(), "without the onnx reference, torch is the only second witness"


def imports(path):
    package = ["opdiff", *path.relative_to(ROOT).parent.parts]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) - node.level + 1]] if node.level else []
            yield from (".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    used = {
        name.split(".")[1] for path in (ROOT / folder).rglob("*.py") for name in imports(path) if name[:7] == "opdiff."
    }
    assert used - {folder} == MAY_IMPORT[folder]


@pytest.mark.parametrize("path", sorted((ROOT / "harness").rglob("*.py")), ids=lambda path: str(path.relative_to(ROOT)))
def test_the_harness_imports_only_what_stands_above(path):
    own = path.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
    used = {name.split(".")[2] for name in imports(path) if name.startswith("opdiff.harness.")}
    assert used <= set(HARNESS_ORDER[: HARNESS_ORDER.index(own) + 1])


def test_the_harness_has_no_circle():
    modules = {
        ".".join(["opdiff", *path.relative_to(ROOT).with_suffix("").parts]): path
        for path in (ROOT / "harness").rglob("*.py")
    }
    needs = {
        module: {each for name in imports(path) for each in (name, name.rpartition(".")[0])} & set(modules)
        for module, path in modules.items()
    }
    assert any(needs.values()) and set(TopologicalSorter(needs).static_order()) == set(modules)


def test_the_engine_leans_on_no_other_implementation():
    others = ("onnxruntime", "onnx.reference", "onnx.shape_inference", "torch")
    paths = [path for path in (ROOT / "engine").rglob("*.py") if "triton" not in path.relative_to(ROOT).parts]
    assert [(path.name, name) for path in paths for name in imports(path) if name.startswith(others)] == []
