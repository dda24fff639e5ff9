import shlex
import shutil
import sys
from dataclasses import replace

import pytest
import young_runtime
from in_process import Explainer, running
from toy_project import BUGGY, Project, fuzz

from opdiff.harness.budget import UNLIMITED
from opdiff.harness.reducing.predicate import Predicate
from opdiff.harness.triage.related import related_forms


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """A finished run on both releases of the buggy toy runtime. Tests only read it."""
    project = Project(tmp_path_factory.mktemp("toy-run"))
    old = project.folder / "old-python"
    old.write_text(f'#!/bin/sh\nTOY_VERSION=1.0 exec {shlex.quote(sys.executable)} "$@"\n')
    old.chmod(0o755)
    done = project.run(*fuzz(BUGGY, "Neg Abs Floor Ceil Relu", "--target", f"{BUGGY}@./old-python", "--examples", 50))
    assert done.returncode == 1, done
    project.printed = done.stdout
    return project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def young(project, monkeypatch):
    """A project with young_runtime.py, as the working folder."""
    shutil.copy(young_runtime.__file__, project.folder)
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture
def explain(project, monkeypatch, runtime):
    """The cause of a failure, given the cases of the earlier calls. `runtime` is the source of the targets."""
    (project.folder / "runtime.py").write_text(runtime)
    monkeypatch.chdir(project.folder)
    with running() as runner:
        explainer = Explainer(runner)

        def call(function, failing, with_related_forms=False):
            [cause] = explainer.causes(f"runtime:{function}", failing)
            if with_related_forms:
                also = tuple(related_forms(Predicate(runner, cause.failure), cause.case.signature, UNLIMITED))
                cause = replace(cause, case=replace(cause.case, signature=replace(cause.case.signature, also=also)))
                explainer.known = explainer.known.including(cause.case, [cause.failure.target])
            return cause

        yield call
