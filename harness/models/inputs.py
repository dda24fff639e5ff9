"""Reads the inputs of a user's model, and the outputs that they expect of it."""

import io
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.evaluate import check_feeds
from ...engine.ir.dims import names
from ...engine.ir.dtypes import STRING, Array
from ...engine.ir.graph import Graph, TensorType, element_type
from ...engine.numerics.tensor import Feeds
from ...oracles.targets import nearest
from ..baseline.layout import read_inputs, read_value, read_values
from ..errors import BadInput
from ..files import read_file


class Given(NamedTuple):
    """As the command line has them."""

    inputs: Sequence[str]
    dims: Mapping[str, int]
    outputs: Sequence[str] = ()


def given_inputs(graph: Graph, sources: Sequence[str], dims: Mapping[str, int]) -> tuple[Feeds, dict[str, int]]:
    """Returns the user's inputs and fixed lengths. A source is NAME=FILE, a .npz file or a test-data folder."""
    feeds = _read_all(sources, "input", graph)
    symbols = {name for each in graph.inputs.values() for dim in element_type(each).dims or () for name in names(dim)}
    _check_names("dim", dims, symbols)
    try:
        return feeds, check_feeds(graph, feeds, dims)
    except InvalidModel as error:
        raise BadInput(str(error)) from None


def expected_outputs(graph: Graph, sources: Sequence[str], expectations: Sequence[str]) -> Feeds:
    """Returns the outputs that the user names, and those that lie beside the inputs of a test-data folder."""
    beside = [each for each in sources if Path(each).is_dir() and any(_data_set(Path(each)).glob("output_*.pb"))]
    return _read_all([*beside, *expectations], "output", graph)


def _check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in (each for each in given if each not in known):
        hint = nearest(name, known) or f"; it has {', '.join(sorted(known)) or 'none'}"
        raise BadInput(f"the model has no {kind} {name!r}{hint}")


def _data_set(folder: Path) -> Path:
    return folder / "test_data_set_0" if (folder / "test_data_set_0").is_dir() else folder


def _read_all(sources: Sequence[str], kind: str, graph: Graph) -> Feeds:
    found = {name: value for source in sources for name, value in _read(source, kind, graph).items()}
    _check_names(kind, found, graph.inputs if kind == "input" else graph.outputs)
    return found


def _read(source: str, kind: str, graph: Graph) -> Feeds:
    declared = graph.inputs if kind == "input" else graph.outputs
    needed = {name: each for name, each in declared.items() if kind == "output" or name not in graph.initializers}
    name, _, file = ("", "", source) if Path(source).exists() or "=" not in source else source.partition("=")
    path = Path(file).expanduser()
    if path.is_dir():
        return read_inputs(_data_set(path), graph) if kind == "input" else read_values(_data_set(path), kind, needed)
    if path.suffix.lower() == ".pb":
        stored_name, value = read_value(path, declared.get(name, next(iter(needed.values()), TensorType())))
        arrays = {stored_name: value}
    else:
        arrays = _read_numpy(path)
    if name and len(arrays) > 1 and name not in arrays:
        raise BadInput(f"{path} holds {', '.join(arrays)}, but no array named {name!r}")
    if not name and "" in arrays and len(needed) != 1:
        raise BadInput(f"say which {kind} {path} is for: {'--input' if kind == 'input' else '--expect'} NAME={path}")
    if name or "" in arrays:
        return {name or next(iter(needed)): arrays.get(name, next(iter(arrays.values())))}
    return arrays


def _read_numpy(path: Path) -> dict[str, Array]:
    try:
        loaded = np.load(io.BytesIO(read_file(path)), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise BadInput(
            f"{path} is not a whole .npy or .npz file of plain arrays (nothing is unpickled): {error}"
        ) from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise BadInput(f"{path} holds something other than arrays")
    return {
        name: array.astype(str).astype(STRING)
        if array.dtype.kind in "US"
        else array.astype(array.dtype.newbyteorder("="))
        for name, array in arrays.items()
    }
