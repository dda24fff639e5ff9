"""Runs that must not be green, though nothing fails twice or nothing fails at all."""

import json
import os
import signal

import pytest
from in_process import opdiff
from toy_project import OPDIFF, PATIENCE, RIGHT, fuzz, wait_for

RUNTIME = """
import itertools, os, pathlib, signal, time, toy_runtime
calls = itertools.count(1)

def worn(model, feeds):
    is_worn = next(calls) > 20
    return [each + is_worn for each in toy_runtime.right(model, feeds)]

def once(model, feeds):
    if not pathlib.Path("crashed").exists():
        pathlib.Path("crashed").touch()
        os.kill(os.getpid(), signal.SIGSEGV)
    return toy_runtime.right(model, feeds)

def always(model, feeds):
    os.kill(os.getpid(), signal.SIGSEGV)

def hangs(model, feeds):
    time.sleep(600)

def wrong_then_held(model, feeds):
    results = [each[None] for each in toy_runtime.right(model, feeds)]
    pathlib.Path("hold").touch()
    return results

run = globals()[os.environ.get("AS", "once")]
"""


@pytest.fixture(autouse=True)
def moody(project):
    (project.folder / "moody.py").write_text(RUNTIME)


def outcomes(project):
    [results] = project.whole_report()["targets"].values()
    failed = sum(results["verdicts"].values()) - sum(
        map(results["verdicts"].get, ("pass", "unsupported", "inconclusive"))
    )
    assert sum(results["outcomes"].values()) == failed
    return {name for name, count in results["outcomes"].items() if count}


def test_a_target_that_goes_wrong_once_it_is_warm_is_replayed_with_its_history(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert project.run(*fuzz("moody:worn", "Abs", "--examples", 60, "--reduce-time", "1s")).returncode == 1
    [folder] = project.case_folders()
    assert outcomes(project) == {"flaky"} and project.report()["findings"][0]["case"] == str(folder)
    assert opdiff("replay", folder, "--json").returncode == 1
    (folder / "history.bin").unlink()
    assert opdiff("replay", folder, "--json").returncode == 0


@pytest.mark.parametrize("length", [("--examples", 8), ("--time", "1s")])
def test_one_crash_is_a_finding_and_accepting_it_excuses_no_steady_one(project, monkeypatch, length):
    command = fuzz("moody:run", "Abs", *length, "--reduce-time", "1s")
    assert (project.run(*command).returncode, outcomes(project)) == (1, {"flaky"})
    assert opdiff("accept", *project.case_folders(), "--reason", "rare").returncode == 0
    monkeypatch.setenv("AS", "always")
    assert project.run(*command).returncode == 1 and outcomes(project) - {"pending"} == {"new"}


def test_a_hang_that_outlasts_the_run_is_kept(project):
    assert project.run(*fuzz("moody:hangs", "Neg", "--time", "0.1s", "--timeout", "3s")).returncode == 1
    assert outcomes(project) == {"pending"} and project.causes() == [("Neg", "timeout")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_failure_is_on_disk_before_anything_else_is_tried(project, stop):
    with project.started(*fuzz("moody:wrong_then_held", "Neg", "--examples", 99)) as run:
        wait_for(lambda: list(project.folder.glob("held-*")), run)
        wait_for(project.case_folders, run)
        assert project.causes() == [("Neg", "shape")]
        os.killpg(run.pid, stop)
        assert run.wait(PATIENCE) == (1 if stop == signal.SIGINT else -stop)
    assert stop == signal.SIGKILL or outcomes(project) == {"pending"}
    wait_for(lambda: not project.processes())


def test_a_run_that_is_interrupted_before_any_answer_is_not_green(project):
    (project.folder / "hold").touch()
    with project.started(*fuzz(RIGHT, "Neg", "--examples", 9)) as run:
        wait_for(lambda: list(project.folder.glob("held-*")), run)
        os.killpg(run.pid, signal.SIGINT)
        assert "before any answer" in run.communicate(timeout=PATIENCE)[1] and run.returncode == 2
    assert "Nothing new" not in (project.folder / "out/summary.md").read_text()


@pytest.mark.floors
def test_a_run_that_stops_leaves_no_older_verdict(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    out = project.folder / "out"
    assert project.run(*fuzz(RIGHT, "Neg", "--examples", 4)).returncode == 0
    green = {path: path.read_bytes() for path in out.iterdir()}
    assert b"Nothing new" in green[out / "index.html"]
    for mistake in (
        "fuzz --time soon",
        "fuzz --examples many",
        "fuzz --bogus",
        "fuzz --target absent:run --jobs 1",
        "check absent.onnx",
    ):
        for path, data in green.items():
            path.write_bytes(data)
        assert opdiff(*mistake.split(), "--out", "out").returncode == 2
        assert os.listdir(out) == ["report.json"] and json.loads((out / "report.json").read_text())["state"] == "failed"
    assert project.run(*OPDIFF, "fuzz", "--resume", "--out", "out", "--examples", 6).returncode == 0
    assert project.whole_report()["examples"] == 6
