import pytest
from toy_project import OPDIFF, RIGHT, Project

from opdiff.harness.errors import BadInput
from opdiff.harness.running.config import from_flags, from_project

pytestmark = pytest.mark.floors


def read(folder, text):
    (folder / "pyproject.toml").write_bytes(text.encode())
    return from_project(folder)


def test_a_run_takes_the_project_settings_and_flags_win(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.opdiff]\ntargets = ["{RIGHT}"]\nops = ["Neg", "Abs"]\nexclude-ops = ["Abs"]\nfamilies = ["node"]\n'
        'time = "8h"\nseed = 5\njobs = 1\ncases = "saved"\nout = "nightly"\n'
    )
    below = Project(tmp_path / "below")
    assert below.run(*OPDIFF, "fuzz", "--examples", 7, "--seed", 6).returncode == 0
    report = below.whole_report("../nightly")
    assert (list(report["targets"]), report["ops"], report["families"]) == ([RIGHT], {"Neg": 7}, {"node": 7})
    settings = report["settings"]
    assert (settings["seed"], settings["seconds"], settings["cases"]) == (6, None, str(tmp_path / "saved"))


def test_an_unknown_key_ends_a_run_and_is_named(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.opdiff]\ntarget = ["numpy"]\n')
    done = Project(tmp_path).run(*OPDIFF, "fuzz")
    where = f"under [tool.opdiff] in {tmp_path / 'pyproject.toml'}"
    assert (done.returncode, done.stderr) == (2, f"opdiff: target {where} is not a setting; did you mean targets?\n")


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ('time = "1h30m"', "seconds", 5400),
        ("time = 90", "seconds", 90),
        ('timeout = "2.5 s"', "timeout", 2.5),
        ('memory = "512MiB"', "memory", 2**29),
        ("undefined = true", "undefined", True),
    ],
)
def test_values(tmp_path, line, field, value):
    assert read(tmp_path, f"[tool.opdiff]\n{line}\n")[field] == value


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('targets = "torch"', "targets under .* must be a list"),
        ("jobs = 0", "jobs under .* 1 or more"),
        ("seed = true", "seed under .* whole number"),
        ('time = "soon"', "time under .* duration"),
        ("memory = 4", "memory under .* size"),
        ('time = "1h"\nexamples = 5', "exclude each other"),
        ("max_nodes = 3", "did you mean max-nodes"),
        (f'time = "{"1" * 37}x"', "time under .* duration"),
        ("timeout = inf", "timeout under .* duration"),
        ("time = 8h", "cannot read .* as TOML"),
    ],
)
def test_bad_values(tmp_path, line, complaint):
    with pytest.raises(BadInput, match=complaint):
        read(tmp_path, f"[tool.opdiff]\n{line}\n")


def test_a_tool_that_is_no_table(tmp_path):
    with pytest.raises(BadInput, match=r"tool in .*pyproject.toml must be a table"):
        read(tmp_path, "tool = 1\n")


def test_a_file_saved_on_windows(tmp_path):
    assert read(tmp_path, "\ufeff[tool.opdiff]\r\nseed = 3\r\n") == {"seed": 3}


def test_a_length_given_as_a_flag_replaces_one_of_the_other_kind(tmp_path):
    settings = read(tmp_path, "[tool.opdiff]\nexamples = 5\n") | from_flags(time="1m")
    assert (settings["seconds"], settings["examples"]) == (60, None)
