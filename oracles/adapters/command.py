"""A user's command, which is given a folder in the backend-test layout and writes the outputs into it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from .limits import array_dtype, fed_inputs
from .maps import map_proto, read_maps
from .scratch import scratch_folder

UNSUPPORTED_STATUS = 77
_LONGEST_MESSAGE = 2000


def version() -> str:
    return ""


def _launch(command: list[str], folder: str, case: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [*command, str(case)],
        cwd=folder if os.path.isdir(folder) else None,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def start(command: list[str], folder: str) -> None:
    """Only starting it shows whether it can be started. `folder` is where the target was named."""
    with scratch_folder() as case, _launch(command, folder, case) as process:
        process.kill()


def _write_value(path: Path, value: Any, declared: onnx.ValueInfoProto) -> None:
    proto: Any
    if declared.type.HasField("map_type"):
        held = declared.type.map_type
        proto = map_proto(
            value, declared.name, *map(array_dtype, (held.key_type, held.value_type.tensor_type.elem_type))
        )
    elif declared.type.HasField("optional_type"):
        holds_sequence = declared.type.optional_type.elem_type.HasField("sequence_type")
        kind = onnx.OptionalProto.SEQUENCE if holds_sequence else onnx.OptionalProto.TENSOR
        proto = numpy_helper.from_optional(value, declared.name, kind)
    elif declared.type.HasField("sequence_type"):
        proto = numpy_helper.from_list(value, declared.name, onnx.SequenceProto.TENSOR)
    else:
        proto = numpy_helper.from_array(value, declared.name)
    path.write_bytes(proto.SerializeToString())


def _read_value(path: Path, declared: onnx.ValueInfoProto) -> Any:
    if not path.exists():
        raise RuntimeError(f"the command exited with status 0 but wrote no {path.name}")
    if declared.type.sequence_type.elem_type.HasField("map_type"):
        return read_maps(path.read_bytes(), is_listed=True)[1]
    if declared.type.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(path.read_bytes())
        holds = optional.HasField("tensor_value") or optional.HasField("sequence_value")
        return numpy_helper.to_optional(optional) if holds else None
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()), str(path.parent))


def _die_by(number: int, last_words: str) -> None:
    """The command's crash becomes this process's, which is what opdiff watches."""
    print(last_words, file=sys.stderr, flush=True)
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def load(model: bytes, command: list[str], folder: str) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)

    def run(feeds: dict[str, Any]) -> list[Any]:
        with scratch_folder() as case:
            data = case / "test_data_set_0"
            data.mkdir()
            (case / "model.onnx").write_bytes(model)
            required = fed_inputs(proto)
            overridden = [value for value in proto.graph.input if value.name in feeds and value not in required]
            for at, value in enumerate(required + overridden):
                _write_value(data / f"input_{at}.pb", feeds[value.name], value)
            process = _launch(command, folder, case)
            said = process.communicate()[0].decode(errors="replace").replace(f"{case}/", "").strip()[-_LONGEST_MESSAGE:]
            if process.returncode == 0:
                return [_read_value(data / f"output_{at}.pb", value) for at, value in enumerate(proto.graph.output)]
        if process.returncode < 0:
            _die_by(-process.returncode, said)
        if process.returncode == UNSUPPORTED_STATUS:
            raise NotImplementedError(said)
        raise RuntimeError(f"the command exited with status {process.returncode}: {said}")

    return run
