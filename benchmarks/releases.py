"""How soon `opdiff fuzz` finds a bug that a release is known to have, given only a family and a target.

For each bug it builds an environment with the failing release and one with the fix, fuzzes the first until a case of
it is saved, and replays the case on the second. It needs PyPI, and exits with status 1 if a bug was not found.

    python benchmarks/releases.py [--envs DIR] [--seed N] [--jobs N] [BUG...]
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

LIMIT_SECONDS = 300
OPDIFF = [sys.executable, "-P", "-c", "from opdiff.harness.cli import main; main()"]


@dataclass(frozen=True)
class Bug:
    target: str
    family: str
    failing: str
    fixed: str | None
    ops: str
    """A case of this bug holds these, has one of `verdicts`, and passes on the fixed release."""
    verdicts: str
    detail: str = ""


BUGS = {
    "roll": Bug("torch-export", "roll", "onnxscript==0.7.1", "onnxscript==0.7.2", "Roll", "value shape error"),
    "roll-empty": Bug("torch-export", "roll", "onnxscript==0.7.2", None, "Roll", "error", "division by zero"),
    "shape-div": Bug(
        "tvm", "intdiv", "apache-tvm==0.25.0.post1 apache-tvm-ffi==0.1.12", "apache-tvm==0.26.0", "Shape Div", "error"
    ),
    "constant-div": Bug("tvm", "intdiv", "apache-tvm==0.26.0", "apache-tvm==0.27.0.post1", "Div", "value"),
    "rotary": Bug("tract", "rotary", "tract==0.23.0", "tract==0.23.1", "RotaryEmbedding", "error"),
}


def environment(envs: Path, bug: Bug, requirements: str) -> str:
    """The bug's target, in an environment with these packages."""
    folder = envs / re.sub(r"=+", "-", requirements.split()[0])
    python = folder / "bin" / "python"
    if not (folder / "built").exists():
        venv.create(folder, clear=True, symlinks=True)
        install = [sys.executable, "-m", "pip", "--python", str(python), "install", "-qq", *requirements.split()]
        if bug.target == "torch-export":
            # torch is large, so it comes from this environment, behind the packages of the new one.
            subprocess.run([*install, "--no-deps"], check=True)
            [packages] = folder.glob("lib/*/site-packages")
            (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
        else:
            subprocess.run([*install, "numpy", "onnx"], check=True)
        (folder / "built").touch()
    return f"{bug.target}@{python}"


def shows(bug: Bug, folder: Path, fixed: str | None) -> bool:
    case = json.loads((folder / "case.json").read_text())
    if case["verdict"] not in bug.verdicts.split() or not set(bug.ops.split()) <= set(case["ops"]):
        return False
    if case["pending"] or bug.detail not in case["detail"]:
        return False
    if fixed is None:
        return True
    replay = subprocess.run([*OPDIFF, "replay", folder, "--target", fixed, "--json"], capture_output=True)
    return replay.returncode == 0 and json.loads(replay.stdout)[0]["verdict"] == "pass"


def cpu_seconds(pid: int) -> float:
    """Of a run and its workers. With one job it is about the time that an idle machine needs."""
    total = 0.0
    with suppress(psutil.Error):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
    return total


def rediscover(bug: Bug, envs: Path, folder: Path, flags: list[str]) -> tuple[float, float, Path] | None:
    """The seconds from launching opdiff to the saving of a case of the bug, the CPU-seconds, and that case."""
    failing, fixed = environment(envs, bug, bug.failing), bug.fixed and environment(envs, bug, bug.fixed)
    command = [*OPDIFF, "fuzz", "--target", failing, "--family", bug.family, "--time", f"{LIMIT_SECONDS}s", *flags]
    start, cpu, seen = time.time(), 0.0, set()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run:
        try:
            while True:
                ended = run.poll() is not None
                cpu = max(cpu, cpu_seconds(run.pid))
                for path in sorted(set(folder.glob("cases/[!.]*/case.json")) - seen):
                    seen.add(path)
                    try:
                        seconds = path.stat().st_mtime - start
                        if seconds <= LIMIT_SECONDS and shows(bug, path.parent, fixed):
                            return seconds, cpu, path.parent
                    except FileNotFoundError:
                        continue  # A smaller case has taken its place.
                if ended:
                    return None
                time.sleep(1)
        finally:
            run.send_signal(signal.SIGINT)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help=", ".join(BUGS))
    parser.add_argument("--envs", type=Path, default=Path("build/releases"), help="kept for the next time")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--jobs", default="1")
    arguments = parser.parse_args()
    if unknown := set(arguments.bugs) - set(BUGS):
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    envs, missed = arguments.envs.resolve(), 0
    envs.mkdir(parents=True, exist_ok=True)
    for name in arguments.bugs or BUGS:
        bug, folder = BUGS[name], Path(tempfile.mkdtemp(prefix=f"run-{name}-", dir=envs))
        found = rediscover(bug, envs, folder, ["--seed", arguments.seed, "--jobs", arguments.jobs])
        if found:
            after = f"passes on {bug.fixed}" if bug.fixed else "no release fixes it"
            print(
                f"{name}: found on {bug.failing} in {found[0]:.0f} s ({found[1]:.0f} of CPU); {after}; {found[2]}",
                flush=True,
            )
        else:
            missed += 1
            print(f"{name}: NOT found on {bug.failing} in {LIMIT_SECONDS} s; {folder}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
