"""The example in docs/triton.md."""

import json
import subprocess
import sys

from triton_tools import ROOT

EXAMPLE = ROOT / "docs/examples/my_kernel.py"


def test_the_page_shows_the_file():
    assert EXAMPLE.read_text().split("\n\n", 1)[1] in (ROOT / "docs/triton.md").read_text()


def test_the_example_passes_as_a_target(tmp_path):
    arguments = "fuzz --target my_kernel:run --op Relu --family node --examples 30 --seed 0 --jobs 1"
    command = [sys.executable, "-c", "from opdiff.harness.cli import main; main()", *arguments.split()]
    subprocess.run([*command, "--cases", tmp_path / "cases", "--out", tmp_path], cwd=EXAMPLE.parent, check=True)
    verdicts = json.loads((tmp_path / "report.json").read_text())["targets"]["my_kernel:run"]["verdicts"]
    assert verdicts["pass"] > 0
    assert verdicts["unsupported"] > 0
