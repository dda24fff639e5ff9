"""Environments for other releases and CPUs. Only the test that is marked `downloads` reaches a package index."""

import json
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from in_process import example, opdiff, refusal

from opdiff.engine.shortcuts import IN_16_BITS
from opdiff.harness.baseline import layout
from opdiff.harness.files import write_folder
from opdiff.oracles import environments, releases, signals
from opdiff.oracles.cpus import cpu_features, model_of
from opdiff.oracles.documented import arithmetic_of
from opdiff.oracles.emulation import cpu_of, is_emulators_fault, on_cpu
from opdiff.oracles.targets import parse


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "opdiff"


def cached(cache, cpu, version):
    """Leaves what `opdiff env onnxruntime==VERSION --cpu CPU` would, less the packages."""
    folder = cache / "envs" / version
    metadata = f"Name: onnxruntime\nVersion: {version}\n".encode()
    files = {f"lib/python3.11/site-packages/onnxruntime-{version}.dist-info/METADATA": metadata}
    for name, data in (files | {f"emulated/{cpu}/built": b"", f"emulated/{cpu}/python": b""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / "emulated" / cpu / "python"


def test_bad_requests_get_one_line(cache, monkeypatch):
    assert "is no requirement" in refusal("env", "--", "--index-url=elsewhere")
    monkeypatch.setenv("PATH", "")
    assert "apt install qemu-user" in refusal("env", "onnxruntime", "--cpu", "neoverse-n1")
    assert not cache.exists()


def test_an_environment_is_built_once_and_a_failed_one_leaves_nothing(cache, monkeypatch):
    monkeypatch.setattr(environments, "PIP", ("sh", "-c", "echo ERROR: no such release >&2; exit 1", "pip"))
    assert refusal("env", "tract==0").endswith("cannot install tract==0: ERROR: no such release")
    assert not list(cache.glob("envs/[!.]*"))
    log = cache / "log"
    monkeypatch.setattr(environments, "PIP", ("sh", "-c", f'echo "$@" >> {log}', "pip"))
    first, second = (opdiff("env", "onnxslim==1").stdout.splitlines()[-1] for _ in range(2))
    assert first == second and Path(first).exists()
    [call] = log.read_text().splitlines()
    assert {"onnxslim==1", "onnxruntime", "onnx", "numpy"} <= set(call.split())


def test_a_case_finds_the_environment_of_its_cpu(cache):
    assert on_cpu("onnxruntime", "cortex-a53", "1.30.0") == "onnxruntime"
    old, new = (cached(cache, "cortex-a53", version) for version in ("1.30.0", "1.31.0"))
    assert (
        on_cpu("onnxruntime-opt@/gone/emulated/cortex-a53/python", "cortex-a53", "1.30.0") == f"onnxruntime-opt@{old}"
    )
    assert on_cpu("onnxruntime", "cortex-a53", "1.31.0") == f"onnxruntime@{new}"
    assert on_cpu("onnxruntime", "neoverse-n1", "1.31.0") == "onnxruntime"
    assert on_cpu("tract", "cortex-a53", "1.31.0") == "tract"
    assert on_cpu("onnxruntime", cpu_features(), "1.31.0") == "onnxruntime"
    assert cpu_of(f"onnxruntime@{old}") == "cortex-a53" and parse(f"onnxruntime@{old}").patience > 1


def test_x86_without_vnni_is_a_haswell():
    assert model_of("avx avx2 f16c fma sse4_1 sse4_2 sse4a") == "Haswell"
    assert model_of("avx avx2 avx_vnni f16c fma sse4_1 sse4_2") != "Haswell"


def test_qemus_own_death_is_no_finding(tmp_path):
    assert not is_emulators_fault("qemu: uncaught target signal 11 (Segmentation fault) - core dumped")
    python = tmp_path / "emulated" / "max" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    (tmp_path / "dying.py").write_text(
        "import os\n"
        "def emulator(model, feeds): os.write(2, b'qemu-aarch64: QEMU internal SIGSEGV'); os.abort()\n"
        "def runtime(model, feeds): os.abort()\n"
    )
    write_folder(tmp_path / "case", layout.files(example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1])))
    targets = [f"--target={tmp_path}/dying.py:{name}@{python}" for name in ("emulator", "runtime")]
    rows = json.loads(opdiff("replay", tmp_path / "case", *targets, "--json").stdout)
    assert [row["verdict"] for row in rows] == ["inconclusive", "crash"]


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="it needs qemu-user")
@pytest.mark.parametrize(("call", "ending"), [("abort()", signal.SIGABRT), ("div(1, 0)", signal.SIGFPE)])
def test_a_crash_on_an_emulated_x86_keeps_its_signal_and_has_its_stack(call, ending):
    code = f"import ctypes, runpy; kept = runpy.run_path({signals.__file__!r}); kept['print_stack_on_crash'](); "
    code += f"ctypes.CDLL(None).{call}"
    done = subprocess.run(
        ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", code], capture_output=True, text=True
    )
    libraries = [Path(line).name for line in done.stderr.splitlines() if line.startswith(signals.MARK)]
    assert done.returncode == -ending
    assert "python" in " ".join(libraries[libraries.index("libc.so.6") :]), "it gets past the handler, to the caller"


def test_the_arithmetic_of_arm_is_declared_for_an_emulated_cpu_too(cache):
    arm, x86 = (parse(f"onnxruntime@{cached(cache, cpu, '1.30.0')}") for cpu in ("neoverse-n1", "Nehalem"))
    assert (arithmetic_of(arm), arithmetic_of(x86)) == ((IN_16_BITS,), ())


@pytest.mark.parametrize(("first", "fixed"), [(0, 40), (7, 40), (7, 21), (20, 21), (0, 39), (13, 30)])
def test_the_search_finds_both_ends_and_steps_over_a_broken_release(first, fixed):
    asked = {20: True}

    def fails(release):
        asked[int(release)] = None if int(release) in (9, 32) else first <= int(release) < fixed
        return asked[int(release)]

    releases.search(list(map(str, range(40))), "20", fails)
    assert asked[first] and asked[fixed - 1] and len(asked) <= 14
    assert all(asked[each] is False for each in (first - 1, fixed) if 0 <= each < 40)


@pytest.mark.downloads
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it compares Arm with an x86 host")
def test_a_case_runs_on_arm(tmp_path):
    """Only onnxruntime's Arm build has a float16 MaxPool, and that one leaves the indices out."""
    assert shutil.which("qemu-aarch64") and shutil.which("micromamba")
    built = opdiff("env", "onnxruntime==1.32.0", "--cpu", "neoverse-n1")
    assert built.returncode == 0, built.stderr
    text = "(float16[1,1,2,2] x) => (float16[1,1,1,1] y, int64[1,1,1,1] i) { y, i = MaxPool<kernel_shape=[2,2]>(x) }"
    write_folder(tmp_path / "case", layout.files(example(text, x=[[[[1, 2], [4, 3]]]])))
    targets = ["--target=onnxruntime", f"--target=onnxruntime@{built.stdout.splitlines()[-1]}"]
    rows = json.loads(opdiff("replay", tmp_path / "case", *targets, "--json").stdout)
    assert [row["verdict"] for row in rows] == ["pass", "shape"]
