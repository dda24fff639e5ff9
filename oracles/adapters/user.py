"""A user's Python code: a function of a model and its feeds, or an implementation of `onnx.backend`."""

import importlib
import importlib.metadata
import importlib.util
import os
import sys
import unittest
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from typing import Any

import onnx

from .limits import fed_inputs, refuse_overrides

_modules: list[Any] = []


def _entry_point(name: str) -> str:
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if (entry.group, entry.name) == ("opdiff.targets", name):
                return entry.value.partition("[")[0].strip()
    raise LookupError(f"it is neither built in nor an entry point of opdiff.targets in {sys.executable}")


def _import_file(path: Path) -> Any:
    # As for a script, its neighbours can be imported.
    sys.path.insert(0, str(path.resolve().parent))
    spec = importlib.util.spec_from_file_location(f"_opdiff_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def resolve(module: str = "", attribute: str = "", entry_point: str = "", folder: str = "") -> Any:
    """`folder` is where the target was named, for a repro script that is run from elsewhere."""
    if entry_point:
        module, _, attribute = _entry_point(entry_point).partition(":")
    if module.endswith(".py"):
        _modules.append(_import_file(Path(module) if os.path.exists(module) else Path(folder, module)))
    else:
        # In another interpreter, a working copy in the current folder must not stand in for the release there.
        at = len(sys.path) if os.environ.get("OPDIFF_INSTALLED_FIRST") else 0
        sys.path[at:at] = [os.getcwd(), folder] if folder else []
        _modules.append(importlib.import_module(module))
    found = reduce(getattr, filter(None, attribute.split(".")), _modules[-1])
    if not hasattr(found, "prepare") and not callable(found):
        raise TypeError(f"{attribute or module} is not a function, nor an ONNX backend with a `prepare`")
    return found


def start(**where: str) -> None:
    resolve(**where)


def roots() -> list[tuple[str, str]]:
    """Its package; for a single file, its folder, unless other packages are installed there."""
    package = sys.modules[_modules[-1].__name__.partition(".")[0]]
    if hasattr(package, "__path__"):
        return [(str(Path(each).resolve().parent), f"{package.__name__}/") for each in package.__path__]
    path = Path(package.__file__ or "").resolve()
    return [(str(path.parent), path.name if path.parent.name.endswith("-packages") else "")]


def location() -> str:
    return str(Path(_modules[-1].__file__ or "").resolve())


def version() -> str:
    package = sys.modules[_modules[-1].__name__.partition(".")[0]]
    return str(getattr(_modules[-1], "__version__", getattr(package, "__version__", "")))


def _skipping(action: Callable[..., Any], *arguments: Any) -> Any:
    """onnx's backend tests have a backend skip what it lacks."""
    try:
        return action(*arguments)
    except unittest.SkipTest as error:
        raise NotImplementedError(str(error)) from None


def _load_on_backend(backend: Any, model: onnx.ModelProto) -> Callable[[dict[str, Any]], list[Any]]:
    if hasattr(backend, "is_compatible") and not backend.is_compatible(model):
        raise NotImplementedError("the backend says that it is not compatible with the model")
    names = [value.name for value in fed_inputs(model)]
    prepared = _skipping(backend.prepare, model, "CPU")

    def run(feeds: dict[str, Any]) -> list[Any]:
        # A backend takes its inputs by position, and those with an initializer have none.
        refuse_overrides(model, feeds)
        return _skipping(prepared.run, [feeds[name] for name in names])

    return run


def load(model: bytes, **where: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _load(lambda: onnx.load_from_string(model), where)


def load_external(model: bytes, data_folder: str, /, **where: str) -> Callable[[dict[str, Any]], list[Any]]:
    def parse() -> onnx.ModelProto:
        proto = onnx.load_from_string(model)
        onnx.load_external_data_for_model(proto, data_folder)
        return proto

    return _load(parse, where)


def _load(parse: Callable[[], onnx.ModelProto], where: dict[str, str]) -> Callable[[dict[str, Any]], list[Any]]:
    found = resolve(**where)
    return _load_on_backend(found, parse()) if hasattr(found, "prepare") else lambda feeds: found(parse(), feeds)
