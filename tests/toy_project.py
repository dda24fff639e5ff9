"""A user's folder that holds toy_runtime.py, and opdiff run in it as a process of its own."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import psutil

from opdiff.harness.baseline.replay import open_saved

BUGGY, RIGHT = "toy_runtime:buggy", "toy_runtime:right"
OPDIFF = [sys.executable, "-P", "-m", "opdiff.harness"]
PATIENCE = 300


def wait_for(condition, process=None):
    """Returns the condition's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Project:
    def __init__(self, folder):
        self.folder = folder.resolve()
        folder.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("toy_runtime.py"), folder)

    @contextmanager
    def started(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(list(map(str, command)), cwd=self.folder, start_new_session=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *command):
        with self.started(*command) as process:
            out, error = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(command, process.returncode, out, error)

    def report(self, out="out"):
        path = self.folder / out / "report.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def whole_report(self, out="out"):
        report = self.report(out)
        new = sum(bug["status"] == "new" for bug in report["bugs"]) + sum(
            each["pending"] for each in report["findings"]
        )
        assert ElementTree.parse(self.folder / out / "junit.xml").getroot().get("failures") == str(new)
        assert (self.folder / out / "index.html").read_text().endswith("</html>\n")
        assert (self.folder / out / "summary.md").read_text().startswith("## opdiff")
        return report

    def case_folders(self, cases="cases"):
        return sorted((self.folder / cases).glob("[!.]*"))

    def causes(self, cases="cases", pending=True):
        """The operator and verdict of every saved case. Each has to be whole."""
        saved = [open_saved(folder) for folder in self.case_folders(cases)]
        assert all((each.folder / name).stat().st_size for each in saved for name in ("repro.py", "model.txt"))
        return sorted((*each.case.ops, each.case.verdict) for each in saved if pending or not each.case.is_pending)

    def processes(self):
        """Those that work in this folder."""
        return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(self.folder)]


def fuzz(target, ops, *more, out="out"):
    """A command. Its limits are generous, so that a busy machine changes no finding."""
    narrowed = [word for op in ops.split() for word in ("--op", op)]
    fixed = ["--family", "node", "--seed", 1, "--jobs", 1, "--timeout", "10m", "--reduce-time", "10m", "--no-witnesses"]
    return [*OPDIFF, "fuzz", "--target", target, *narrowed, *fixed, "--out", out, *more]
