"""The process around a target. Run as a script, it needs numpy, onnx and the target, but no installed opdiff.

It imports the runtime once and then only forks: each child serves one connection, so a crash costs a fork, not an
import. `process.py` is the other end.
"""

import faulthandler
import fcntl
import gc
import importlib
import json
import os
import resource
import signal
import socket
import sys
import types
from pathlib import Path
from typing import Any


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _plain(value: Any) -> Any:
    import numpy as np

    if value is None or isinstance(value, dict):
        return sys.modules["opdiff.oracles.wire"].boxed(value)
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else np.asarray(value)


def _roots(adapter: Any) -> list[tuple[str, str]]:
    if hasattr(adapter, "roots"):
        return adapter.roots()
    packages = [sys.modules[name] for name in getattr(adapter, "PACKAGES", ()) if name in sys.modules]
    folders = [Path(each).resolve() for package in packages for each in package.__path__]
    return [(str(folder.parent), f"{folder.name}/") for folder in folders]


def _location(adapter: Any) -> str:
    """Returns where the code under test was imported from."""
    if hasattr(adapter, "location"):
        return adapter.location()
    name = adapter.__name__.rpartition(".")[2].partition("_")[0]
    packages = [sys.modules.get(each) for each in (*getattr(adapter, "PACKAGES", ()), name)]
    return ", ".join(dict.fromkeys(os.path.realpath(each.__path__[0]) for each in packages if each))


def _call(adapter: Any, options: dict[str, Any], name: str, arguments: list[Any]) -> Any:
    """Of one of the adapter's optional functions."""
    if not hasattr(adapter, name):
        raise NotImplementedError(name)
    if name == "rewrite":
        options = options | (adapter.variant(*arguments, **options) if hasattr(adapter, "variant") else {})
        return adapter.rewrite(sys.modules["onnx"].load_from_string(arguments[0]), **options).SerializeToString()
    return getattr(adapter, name)(*arguments, **options)


def _explain_from_now_on() -> None:
    # Rust reads it once, at the first error or panic.
    os.environ["RUST_BACKTRACE"] = "1"
    importlib.import_module("opdiff.oracles.signals").print_stack_on_crash()


def _load(adapter: Any, model: bytes, folder: Any, options: dict[str, Any]) -> Any:
    """`folder` holds the model's data files, if it has any."""
    if not folder:
        return adapter.load(model, **options)
    if hasattr(adapter, "load_external"):
        return adapter.load_external(model, folder, **options)
    onnx = importlib.import_module("onnx")
    proto = onnx.load_from_string(model)
    onnx.load_external_data_for_model(proto, folder)
    try:
        whole = proto.SerializeToString()
    # Protobuf's implementations refuse in different ways.
    except Exception:
        raise NotImplementedError("opdiff cannot pass it a model of 2 GiB or more") from None
    return adapter.load(whole, **options)


def _answer(adapter: Any, options: dict[str, Any], data: bytearray, loaded: dict[bytes, Any]) -> bytes:
    wire = sys.modules["opdiff.oracles.wire"]
    outputs: list[Any] = []
    try:
        request = wire.unpack(data)
        del data
        if "explain" in request:
            _explain_from_now_on()
        if "call" in request:
            return wire.pack({"outputs": [[_call(adapter, options, request["call"], request["arguments"])]]})
        run = loaded.get(request["model"]) if request["reuse"] else None
        loaded.clear()
        if hasattr(adapter, "use_threads"):
            adapter.use_threads(request["threads"])
        run = run or _load(adapter, request["model"], request.get("folder"), options | request.get("options", {}))
        if request["reuse"]:
            loaded[request["model"]] = run
        for feeds in request["steps"]:
            result = run(dict(feeds))
            if not isinstance(result, (list, tuple)):
                raise TypeError(f"the target returned {type(result).__name__}, not a list of outputs")
            outputs.append(_plain(result))
        return wire.pack({"outputs": outputs})
    except NotImplementedError as error:
        return wire.pack({"failure": "unsupported", "message": _describe(error), "step": len(outputs)})
    # Not just Exception: a Rust panic and sys.exit() arrive as BaseException.
    except BaseException as error:
        frames = sys.modules["opdiff.oracles.sites"].of_error(error, _roots(adapter))
        return wire.pack({"failure": "error", "message": _describe(error), "step": len(outputs), "frames": frames})


def _serve(connection: socket.socket, adapter: Any, options: dict[str, Any], introduce: bool) -> None:
    hello: dict[str, Any] = {}
    faulthandler.enable()
    try:
        if hasattr(adapter, "start"):
            adapter.start(**options)
        if introduce:
            limit = adapter.max_opset() if hasattr(adapter, "max_opset") else None
            hello = {
                "version": str(adapter.version()),
                "max_opset": limit,
                "largest": getattr(adapter, "LARGEST", None),
                "roots": _roots(adapter),
                "location": _location(adapter),
                "prefix": sys.prefix,
            }
    except BaseException as error:
        hello = {"broken": _describe(error), "missing": isinstance(error, ModuleNotFoundError)}
    wire = sys.modules["opdiff.oracles.wire"]
    wire.send(connection, json.dumps(hello).encode())
    loaded: dict[bytes, Any] = {}
    while True:
        wire.send(connection, _answer(adapter, options, wire.receive(connection), loaded))


def _die_with_parent(lifeline: int) -> None:
    """When the pipe closes, the kernel kills this whole process group, a hung child included."""
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)


def _import_adapter(name: str) -> Any:
    # This folder must not shadow the runtime's modules, and an installed opdiff may be another version.
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    package = types.ModuleType("opdiff")
    package.__path__ = [str(here.parent)]
    sys.modules["opdiff"] = package
    for helper in ("wire", "sites"):
        importlib.import_module(f"opdiff.oracles.{helper}")
    try:
        return importlib.import_module(f"opdiff.oracles.adapters.{name}")
    except BaseException as error:
        failure = error

        def start(**_: Any) -> None:
            raise failure

        return types.SimpleNamespace(start=start)


def main() -> None:
    name, options, control_fd, lifeline = json.loads(sys.argv.pop(1))
    _die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The cap of the job that started this process is not the target's.
    resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)
    control = socket.socket(fileno=control_fd)
    adapter = _import_adapter(name)
    # Or each child would copy the pages of all that is imported, at its first full collection.
    gc.freeze()
    while (request := socket.recv_fds(control, 1, 1))[1]:
        word, fds = request[:2]
        child = os.fork()
        if not child:
            try:
                control.close()
                _serve(socket.socket(fileno=fds[0]), adapter, options, introduce=word == b"?")
            finally:
                os._exit(0)
        os.close(fds[0])
        control.sendall(b"%12d" % child)
        control.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main()
