"""Accept every case of one bug: it fails no run again, and a second bug in the same operator does."""

import os
import shutil

import paired_bugs
import pytest
from in_process import fuzz_here, opdiff

from opdiff.harness.reporting.status import exit_status
from opdiff.harness.running.bench import Bench
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.pools import Pool

TARGET = "paired_bugs:run"
PAIRS = {
    "neg-slight": "neg-gross neg-gross-on-small-elements neg-gross-from-64 neg-nan-on-matrices neg-shape neg-dtype "
    "neg-segfaults-on-matrices neg-refuses-matrices-otherwise neg-slight-on-float64",
    "neg-gross": "neg-nan-on-matrices neg-gross-on-float16 neg-gross-on-int64 neg-exits-on-matrices",
    "neg-aborts": "neg-segfaults-on-matrices neg-exits-on-matrices neg-aborts-on-int32 neg-gross-on-float16",
    "neg-refuses": "neg-refuses-float16 neg-refuses-matrices-otherwise neg-segfaults-on-matrices",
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
def pool(tmp_path_factory):
    """One set of processes for all pairs."""
    folder, before = tmp_path_factory.mktemp("pairs"), os.getcwd()
    shutil.copy(paired_bugs.__file__, folder)
    os.chdir(folder)
    with Pool(Bench(Plan(timeout=600, reduce_seconds=600, examples=1))) as pool:
        pool.bench.judge.worker(TARGET)
        os.chdir(before)
        yield pool, folder


@pytest.mark.parametrize("first", PAIRS)
def test_an_accepted_bug_hides_no_second_one(pool, tmp_path, first):
    pool, folder = pool
    op = paired_bugs.BUGS[first][0]

    def status(bugs, seed, until_red=False, **settings):
        (folder / "bugs").write_text(bugs)
        plan = Plan(
            targets=[TARGET],
            ops=[op],
            families=["node"],
            examples=200,
            seed=seed,
            cases=str(tmp_path / "cases"),
            **settings,
        )
        return exit_status(fuzz_here(plan, pool, until_red))

    assert status(first, seed=1) == 1
    assert opdiff("accept", *(tmp_path / "cases").iterdir(), "--reason", "planted").returncode == 0
    assert status(first, seed=2) == 0
    # The second stands first, so that it can strike where the first would have ended the process.
    seconds = PAIRS[first].split()
    hidden = [
        each for each in seconds if not status(f"{each} {first}", 2, until_red=True, save_in=str(tmp_path / each))
    ]
    assert hidden == []
