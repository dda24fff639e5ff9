"""The manual's examples run, and its generated pages are current."""

import gzip
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GENERATE = runpy.run_path(str(ROOT / "docs/generate.py"))
PAGES = GENERATE["PAGES"]


def python_block(page):
    return re.search(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == PAGES[name](), "run `make docs`"


def test_the_index_of_shipped_cases_is_current():
    stored = gzip.decompress((ROOT / "harness/baseline/shipped.json.gz").read_bytes())
    is_current = stored == GENERATE["index"]()
    assert is_current, "run `make docs`"


def test_the_python_example_passes(tmp_path):
    (tmp_path / "example.py").write_text(python_block("python.md") + "test_shapes()\n")
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)


def test_the_added_operator_agrees_with_onnxruntime_and_torch(tmp_path):
    trial = """
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.judging.compare import compare
from opdiff.oracles.adapters import onnxruntime_, torch_
for example in generate([Recipe("node", OP, 0, number) for number in range(20)], Scope()):
    [name] = example.model.graph.outputs
    for adapter in (onnxruntime_, torch_):
        print(compare(example.values[0][name], adapter.load(example.serialized)(example.steps[0])[0]).verdict)
"""
    (tmp_path / "example.py").write_text(python_block("adding.md") + trial)
    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(result.stdout.split()) - {"inconclusive"} == {"pass"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL))
    assert [link for link in links if "://" not in link and not (page.parent / link).exists()] == []
