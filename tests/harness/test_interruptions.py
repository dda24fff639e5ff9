"""Whatever ends a run, its cases are whole and it can go on."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import time
from itertools import count

import psutil
import pytest
from toy_project import BUGGY, OPDIFF, PATIENCE, RIGHT, fuzz, wait_for

from opdiff.harness.baseline.case import CASE_FILE, read_case
from opdiff.harness.baseline.store import Store
from opdiff.harness.errors import BadInput

ENDLESS = ("--examples", 10**8)
PLANTED = [("Abs", "error"), ("Neg", "value")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_with_a_whole_report(project, stop):
    with project.started(*fuzz(RIGHT, "Neg", *ENDLESS)) as run:
        wait_for(lambda: project.report().get("examples"), run)
        # Even while the target hangs.
        (project.folder / "hold").touch()
        wait_for(lambda: list(project.folder.glob("held-*")), run)
        os.killpg(run.pid, stop)
        out, error = run.communicate(timeout=PATIENCE)
    assert (run.returncode, "Traceback" in error) == (0, False)
    assert "Interrupted after" in out
    report = project.whole_report()
    assert report["state"] == "interrupted" and report["targets"][RIGHT]["verdicts"]["pass"] > 0
    wait_for(lambda: not project.processes())


def test_a_killed_job_is_replaced(project):
    (project.folder / "hold").touch()
    with project.started(*fuzz(RIGHT, "Neg", "--examples", 40)) as run:
        [mark] = wait_for(lambda: list(project.folder.glob("held-*")), run)
        ancestors = psutil.Process(int(mark.name.partition("-")[2])).parents()
        next(process for process in ancestors if process.ppid() == run.pid).kill()
        (project.folder / "hold").unlink()
        assert run.wait(PATIENCE) == 0
    report = project.whole_report()
    assert report["examples"] == 40 and "was killed" in report["notes"][0]
    wait_for(lambda: not project.processes())


def test_kills_and_resumes_lose_tear_and_double_nothing(project):
    moments = [
        lambda: len(project.processes()) > 2,
        project.report,
        project.case_folders,
        lambda: project.report().get("findings"),
        lambda: sum(not each["pending"] for each in project.report()["findings"]) > 1,
    ]
    delays, saved = random.Random(0), set()
    for moment in moments:
        with project.started(*fuzz(BUGGY, "Neg Abs Ceil", "--resume", *ENDLESS)) as run:
            wait_for(moment, run)
            time.sleep(delays.random() / 5)
        assert run.returncode == -signal.SIGKILL
        wait_for(lambda: not project.processes())
        causes = project.causes(pending=False)
        assert saved <= set(causes) <= set(PLANTED) and len(set(causes)) == len(causes)
        saved = set(causes)
    accepted, _ = (each for each in project.case_folders() if "-raw-" not in each.name)
    assert project.run(*OPDIFF, "accept", accepted, "--reason", "reported").returncode == 0
    total = project.report()["resume"]["next"] + 30
    assert project.run(*fuzz(BUGGY, "Neg Abs Ceil", "--resume", "--examples", total)).returncode == 1
    report = project.whole_report()
    assert project.causes() == PLANTED
    assert (report["state"], report["examples"]) == ("finished", total)
    assert sum(report["targets"][BUGGY]["verdicts"].values()) == total
    assert sorted((*each["ops"], each["status"]) for each in report["findings"]) == [("Abs", "known"), ("Neg", "new")]


def test_a_resumed_run_forgets_a_deleted_case(project, toy_run):
    shutil.copytree(toy_run.case_folders()[0], project.folder / "cases" / "stale")
    case = project.folder / "cases" / "stale" / CASE_FILE
    case.write_text(case.read_text().replace("toy_runtime:buggy", "toy_runtime:aliased"))
    with (project.folder / "toy_runtime.py").open("a") as module:
        module.write("aliased = buggy\n")
    command = fuzz("toy_runtime:aliased", "Abs Ceil", "--resume", "--examples", 4)
    assert project.run(*command).returncode == 1
    shutil.rmtree(case.parent)
    assert project.run(*command).returncode == 0
    assert project.whole_report()["findings"] == []


def test_a_full_disk_ends_a_run_with_one_line(project):
    (project.folder / "hold").touch()
    with project.started(*fuzz(BUGGY, "Neg", *ENDLESS)) as run:
        wait_for(lambda: list(project.folder.glob("held-*")), run)
        # Room for a case's model and tensors, but not for its case.json.
        psutil.Process(run.pid).rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        (project.folder / "hold").unlink()
        _, error = run.communicate(timeout=PATIENCE)
    _, _, complaint = error.splitlines()
    assert run.returncode == 2
    assert complaint.startswith("opdiff: cannot write to the folder") and complaint.endswith("File too large")
    assert list((project.folder / "cases").iterdir()) == []
    assert os.listdir(project.folder / "out") == ["report.json"] and project.report()["state"] == "running"
    wait_for(lambda: not project.processes())


def _fail_at(number, failure):
    """Makes a process's `number`th write to disk its last."""
    calls = count()
    os.fsync = lambda _: failure() if next(calls) == number else None


def _kill():
    os.kill(os.getpid(), signal.SIGKILL)


def _fill_disk():
    raise OSError(28, "No space left on device")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("failure", [_kill, _fill_disk])
def test_a_case_is_whole_or_absent_wherever_its_saving_stops(project, toy_run, failure):
    source = toy_run.case_folders()[0]
    files = {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*") if path.is_file()}
    store = Store(project.folder / "cases")
    store.folder.mkdir()

    def save(number):
        _fail_at(number, failure)
        try:
            store.add(read_case(source), files)
        except BadInput:
            os._exit(2)

    for number in range(len(files) + 1):
        assert store.cases() == [] and project.case_folders() == []
        saver = multiprocessing.get_context("fork").Process(target=save, args=[number])
        saver.start()
        saver.join()
    assert saver.exitcode == 0
    assert os.listdir(store.folder) == [source.name] and len(project.causes()) == 1


def test_two_runs_share_their_cases(project):
    (project.folder / "hold").touch()
    commands = [fuzz(BUGGY, "Neg Abs", "--examples", 30, "--seed", seed, out=f"out{seed}") for seed in (1, 2)]
    with project.started(*commands[0]) as first, project.started(*commands[1]) as second:
        # Both have read the empty folder before either finds anything.
        wait_for(lambda: len(list(project.folder.glob("held-*"))) == 2, first)
        (project.folder / "hold").unlink()
        assert [run.wait(PATIENCE) for run in (first, second)] == [1, 1]
    assert project.causes() == PLANTED
    for out in ("out1", "out2"):
        reported = sorted(finding["case"] for finding in project.whole_report(out)["findings"])
        assert reported == list(map(str, project.case_folders()))
