"""Real runs against a target that logs each fault that it commits. Every one is in the report."""

import json
import random
import shutil
import time

import logging_runtime
import psutil
import pytest
from in_process import opdiff
from toy_project import PATIENCE, fuzz, wait_for

TARGET = "logging_runtime:run"
KINDS = ["crash", "error", "value", "slow shape"]


@pytest.fixture
def plant(project, monkeypatch):
    shutil.copy(logging_runtime.__file__, project.folder)
    monkeypatch.chdir(project.folder)
    return lambda *faults: (project.folder / "faults.json").write_text(json.dumps(faults))


def command(*flags):
    return fuzz(TARGET, "", "--only-op", "Floor,Ceil", "--dtype", "float32", *flags)


def logged(project):
    log = project.folder / "log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def reported(project):
    return {(*each["ops"], each["verdict"]) for each in project.whole_report()["findings"] if each["status"] == "new"}


@pytest.mark.parametrize("length", [("--examples", 12), ("--time", "1s")], ids=["counted", "timed"])
@pytest.mark.parametrize("occasion", ["once", "warm", "large", "in triage"])
def test_every_logged_fault_is_in_the_report(project, plant, occasion, length):
    chance = random.Random(f"{occasion} {length}")
    first, second = chance.sample(KINDS, 2)
    # The steady fault takes the run into triage, where the other one waits.
    steady = [("Floor", second, "always")] if occasion in ("large", "in triage") else []
    plant(("Floor", first, occasion), ("Ceil", chance.choice(KINDS), "once"), *steady)
    done = opdiff(*command(*length, "--seed", chance.randrange(99), "--reduce-time", "1s")[4:])
    faults = {(op, kind) for op, kind, _ in logged(project)}
    assert done.returncode == 1 and faults and faults <= reported(project), done
    assert "--time" in length or ("Floor", first.removeprefix("slow ")) in faults


def test_a_known_hang_excuses_no_slow_wrong_answer(project, plant):
    plant(("Floor", "timeout", "always"))
    flags = command("--op", "Floor", "--examples", 1, "--timeout", "0.5s", "--reduce-time", "0.1s")[4:]
    assert opdiff(*flags).returncode == 1
    assert opdiff("accept", *project.case_folders(), "--reason", "reported").returncode == 0
    plant(("Floor", "slow shape", "always"))
    assert opdiff(*flags).returncode == 1 and reported(project) == {("Floor", "shape")}


def test_a_run_waits_for_few_hangs_after_its_time(project, plant):
    plant(("Floor", "timeout", "always"), ("Ceil", "timeout", "always"))
    assert opdiff(*command("--time", "1s", "--timeout", "2s")[4:]).returncode == 1
    assert len(logged(project)) < 12 and {verdict for _, verdict in reported(project)} == {"timeout"}


def test_a_timed_run_whose_job_is_killed_in_a_hang_is_not_green(project, plant):
    plant(("Floor", "timeout", "always"))
    with project.started(*command("--time", "1s", "--timeout", "3s")) as run:
        [(_, _, worker), *_] = wait_for(lambda: logged(project), run)
        time.sleep(0.2)
        psutil.Process(int(worker)).parent().kill()
        assert run.wait(PATIENCE) in (1, 2)
    assert "was killed" in project.report()["notes"][0]
