"""Cases and reports that earlier releases stored still open whole, explain their failures, and resume."""

import json
import shutil
from pathlib import Path

import pytest
from in_process import opdiff
from toy_project import BUGGY, OPDIFF

from opdiff.harness.baseline.case import read_case
from opdiff.harness.reporting.status import exit_status
from opdiff.harness.reporting.stored import read_report


@pytest.fixture(params=sorted((Path(__file__).parents[1] / "released").iterdir()), ids=lambda path: path.name)
def stored(request, project):
    shutil.copytree(request.param, project.folder, dirs_exist_ok=True)
    report = project.folder / "out/report.json"
    report.write_text(report.read_text().replace("/project", str(project.folder)))
    return project


def test_every_field_of_a_case_survives(stored):
    for folder in stored.case_folders():
        before, after = json.loads((folder / "case.json").read_text()), json.loads(read_case(folder).to_json())
        old, new = before.pop("signature"), after["signature"]
        assert all(old[key] == new[key] for key in ("verdict", "message", "slight", "ops"))
        for key in ("choices", "spared"):
            assert sorted(name for names in old[key].values() for name in names) == sorted(e["value"] for e in new[key])
        assert list(map(bool, old["triggers"])) == list(map(bool, new["triggers"]))
        assert (before.pop("minimal"), after["stage"]) == (True, "generalized")
        kept = {key: value for key, value in before.items() if key not in ("format", "pending", "recurs")}
        assert kept.items() <= after.items()
    _, crash, value = (read_case(folder).signature for folder in stored.case_folders())
    assert (crash.ending, value.outputs, value.nan) == ("killed by SIGABRT", {0}, False)


@pytest.mark.floors
def test_a_run_resumes_and_its_cases_explain_their_failures(stored, monkeypatch):
    before = stored.report()
    assert read_report(stored.folder / "out").outcomes(BUGGY)["new"] == sum(each["hits"] for each in before["findings"])
    assert opdiff("accept", *stored.case_folders(), "--reason", "reported").returncode == 0
    monkeypatch.setenv("TOY_VERSION", "2.0")
    assert stored.run(*OPDIFF, "fuzz", "--resume", "--out", "out", "--examples", 45).returncode == 0
    after = stored.whole_report()
    verdicts = after["targets"][BUGGY]["verdicts"]
    assert (after["run"], after["examples"], len(stored.case_folders())) == (before["run"], 45, 3)
    assert after["targets"][BUGGY]["outcomes"]["known"] == verdicts["value"] + verdicts["error"]


def test_failures_that_an_old_report_does_not_account_for_are_pending(stored):
    (stored.folder / "out/report.json").write_text(json.dumps(stored.report() | {"findings": []}))
    report = read_report(stored.folder / "out")
    assert (report.outcomes(BUGGY)["pending"], exit_status(report)) == (report.targets[BUGGY].failed, 1)
