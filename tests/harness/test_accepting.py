"""Accept every case of one bug: it fails no run again, and a second bug in the same operator does."""

import os
import shutil

import paired_bugs
import pytest
from in_process import fuzz_here, opdiff

from opdiff.harness.reporting.status import exit_status
from opdiff.harness.running.config import Config
from opdiff.harness.running.job import Job

TARGET = "paired_bugs:run"
PAIRS = {
    "neg-slight": "neg-gross neg-gross-on-small-elements neg-gross-from-64 neg-nan-on-matrices neg-shape neg-dtype "
    "neg-segfaults-on-matrices neg-refuses-matrices-otherwise neg-slight-on-float64",
    "neg-gross": "neg-nan-on-matrices neg-gross-on-float16 neg-gross-on-int64 neg-exits-on-matrices",
    "neg-aborts": "neg-segfaults-on-matrices neg-exits-on-matrices neg-gross-on-float16",
    "neg-refuses": "neg-refuses-matrices-otherwise neg-segfaults-on-matrices",
    "neg-gross-on-two": "neg-gross-from-64 neg-gross-on-long-rows neg-gross-from-rank-3",
    "neg-gross-below-4": "neg-gross-from-4 neg-gross-from-64",
    "neg-gross-from-64": "neg-gross-on-two neg-gross-from-rank-3",
    "neg-gross-on-long-rows": "neg-gross-from-64",
    "neg-gross-on-vectors": "neg-gross-from-rank-3",
    "add-slight": "add-gross-from-16 add-gross-on-int32 add-segfaults-on-matrices",
    "matmul-slight": "matmul-gross-on-long-rows matmul-slight-on-float64",
    "topk-values": "topk-indices topk-indices-shape",
    "topk-indices": "topk-values topk-values-slight topk-values-shape",
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """One set of processes for all pairs."""
    folder, before = tmp_path_factory.mktemp("pairs"), os.getcwd()
    shutil.copy(paired_bugs.__file__, folder)
    os.chdir(folder)
    job = Job(Config(timeout=600, reduce_seconds=600, witnesses=False))
    with job.workers:
        job.workers.worker(TARGET)
        os.chdir(before)
        yield job, folder


@pytest.mark.parametrize(
    ("first", "is_timed"), [*((each, False) for each in PAIRS), ("neg-gross", True), ("neg-aborts", True)]
)
def test_an_accepted_bug_hides_no_second_one(job, tmp_path, first, is_timed):
    job, folder = job
    chosen = {"targets": [TARGET], "ops": [paired_bugs.BUGS[first][0]], "families": ["node"]}

    def status(bugs, seed, until_red=False, **settings):
        (folder / "bugs").write_text(bugs)
        length = (
            {"seconds": 20.0 if until_red else 2.0}
            if is_timed and seed > 1
            else {"examples": 20 if "aborts" in first and not until_red else 200}
        )
        config = Config(**chosen, **length, seed=seed, cases=str(tmp_path / "cases"), **settings)
        return exit_status(fuzz_here(config, job, until_red))

    assert status(first, seed=1) == 1
    assert opdiff("accept", *(tmp_path / "cases").iterdir(), "--reason", "planted").returncode == 0
    assert status(first, seed=2) == 0
    # The second stands first, so that it can strike where the first would have ended the process.
    seconds = PAIRS[first].split()
    hidden = [
        each for each in seconds if not status(f"{each} {first}", 2, until_red=True, save_in=str(tmp_path / each))
    ]
    assert hidden == []
