"""--scheduler, on a real cluster of processes that listen on loopback only."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from toy_project import BUGGY, PATIENCE, RIGHT, Project, fuzz, wait_for

from opdiff.harness.running.dask_executor import LEASE_SECONDS

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        # The workers have a folder of their own, as if on another machine.
        self.remote, self._stack = Project(folder), stack
        self.scheduler = self._start("scheduler", "--port", "0")
        self.workers = [self._start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=PATIENCE) as client:
            client.wait_for_workers(2, timeout=PATIENCE)
            self.address = client.scheduler.address

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self.remote.folder))
        self._stack.callback(process.kill)
        return process

    def hold(self):
        for mark in self.remote.folder.glob("held-*"):
            mark.unlink()
        (self.remote.folder / "hold").touch()

    def held_worker(self, run):
        """Waits until one is in the middle of an example."""
        mark = wait_for(lambda: list(self.remote.folder.glob("held-*")), run)[0]
        ancestors = [parent.pid for parent in psutil.Process(int(mark.name.partition("-")[2])).parents()]
        return next(worker for worker in self.workers if worker.pid in ancestors)

    def release(self):
        (self.remote.folder / "hold").unlink()


def test_a_run_outlives_a_worker_and_names_a_lost_scheduler(tmp_path):
    project = Project(tmp_path / "local")
    (project.folder / "toy_runtime.py").unlink()
    with ExitStack() as stack:
        cluster = Cluster(tmp_path / "remote", stack)
        cluster.hold()
        with project.started(*fuzz(BUGGY, "Neg Ceil", "--examples", 100, "--scheduler", cluster.address)) as run:
            cluster.held_worker(run).kill()
            cluster.release()
            said = run.communicate(timeout=PATIENCE)
        assert run.returncode == 1, said
        report = project.whole_report()
        assert (report["state"], report["examples"], len(report["findings"])) == ("finished", 100, 1)
        assert project.causes() == [("Neg", "value")] and not cluster.remote.case_folders()
        # Of the run's processes, none is left: neither the killed worker's nor the survivor's.
        wait_for(lambda: len(cluster.remote.processes()) == 2)

        # Not even of a run that is killed while its target hangs.
        cluster.hold()
        command = fuzz(RIGHT, "Neg", "--examples", 100, "--scheduler", cluster.address, out="second")
        with project.started(*command) as run:
            cluster.held_worker(run)
        wait_for(lambda: len(cluster.remote.processes()) == 2)

        cluster.hold()
        with project.started(*command) as run:
            cluster.held_worker(run)
            cluster.scheduler.kill()
            _, error = run.communicate(timeout=PATIENCE)
        assert run.returncode == 2 and "Traceback" not in error, error
        assert error.splitlines()[-1].startswith(f"opdiff: lost the Dask scheduler at {cluster.address}")
        assert project.report("second")["resume"]["next"] == 0


@pytest.mark.nightly
def test_a_stalled_worker_stalls_no_other_and_a_run_without_workers_is_not_green(tmp_path):
    project = Project(tmp_path / "local")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path / "remote", stack)
        with project.started(*fuzz(RIGHT, "Neg", "--examples", 10**8, "--scheduler", cluster.address)) as run:
            wait_for(lambda: project.report().get("examples"), run)
            cluster.workers[0].send_signal(signal.SIGSTOP)
            # A worker that heard nothing of the run for so long would drop its task.
            time.sleep(LEASE_SECONDS + 1)
            before = project.report()["examples"]
            wait_for(lambda: project.report()["examples"] > before, run)
            assert not project.report()["notes"]
            for worker in cluster.workers:
                worker.kill()
            _, error = run.communicate(timeout=PATIENCE)
    assert run.returncode == 2 and "lost every worker" in error.splitlines()[-1]
    assert project.whole_report()["state"] == "failed"
