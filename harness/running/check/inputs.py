"""The inputs for a user's model: read from files, or made up to be plausible."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ....engine.errors import InvalidModel
from ....engine.evaluate import check_feeds
from ....engine.ir.dims import Dim, names, substitute
from ....engine.ir.dtypes import BOOL, FLOATS, STRING, Array, DType
from ....engine.ir.graph import Graph, Model, OptionalType, SequenceType, TensorType, ValueType, element_type
from ....engine.limits import LARGEST_RESULT
from ....engine.numerics.tensor import Feeds, Plain
from ....oracles.targets import nearest
from ...baseline.layout import read_value, read_values
from ...errors import BadInput
from ...files import read_file

_BATCH, _LENGTH = 2, 8


def feeds_for(model: Model, sources: Sequence[str], dims: Mapping[str, int]) -> tuple[Feeds, list[str]]:
    """The feeds, and the names of those that were made up. A source is NAME=FILE, a .npz file or a test-data folder."""
    graph = model.graph
    needed = {name: declared for name, declared in graph.inputs.items() if name not in graph.initializers}
    feeds: Feeds = {}
    for source in sources:
        feeds |= _read(source, graph, needed)
    symbols = {name for each in graph.inputs.values() for dim in element_type(each).dims or () for name in names(dim)}
    for kind, given, known in (("input", feeds, graph.inputs), ("dim", dims, symbols)):
        for name in given:
            if name not in known:
                hint = nearest(name, known) or f"; it has {', '.join(sorted(known)) or 'none'}"
                raise BadInput(f"the model has no {kind} {name!r}{hint}")
    try:
        bindings = check_feeds(graph, feeds, dims)
    except InvalidModel as error:
        raise BadInput(str(error)) from None
    invented = [name for name in needed if name not in feeds]
    rng = np.random.default_rng(0)
    return feeds | {name: _plausible(name, needed[name], graph, bindings, rng) for name in invented}, invented


def _read(source: str, graph: Graph, needed: Mapping[str, ValueType]) -> Feeds:
    name, _, file = ("", "", source) if Path(source).exists() or "=" not in source else source.partition("=")
    path = Path(file).expanduser()
    if path.is_dir():
        return read_values(path / "test_data_set_0" if (path / "test_data_set_0").is_dir() else path, "input", needed)
    if path.suffix.lower() == ".pb":
        stored_name, value = read_value(path, graph.inputs.get(name, next(iter(needed.values()), TensorType())))
        arrays = {stored_name: value}
    else:
        arrays = _read_numpy(path)
    if name and len(arrays) > 1 and name not in arrays:
        raise BadInput(f"{path} holds {', '.join(arrays)}, but no array named {name!r}")
    if not name and "" in arrays and len(needed) != 1:
        raise BadInput(f"say which input {path} is for: --input NAME={path}")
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


def _plausible(
    name: str, declared: ValueType, graph: Graph, bindings: dict[str, int], rng: np.random.Generator
) -> Plain:
    if isinstance(declared, OptionalType | SequenceType):
        inner = _plausible(name, declared.element, graph, bindings, rng)
        return [inner] if isinstance(declared, SequenceType) else inner
    if declared.dtype is None or declared.dims is None:
        raise BadInput(f"input {name!r} has no declared dtype or rank; give it with --input {name}=FILE")
    shape = tuple(
        _length(dim, axis == 0 and len(declared.dims) > 1, bindings) for axis, dim in enumerate(declared.dims)
    )
    if np.prod(shape, dtype=float) > LARGEST_RESULT:
        raise BadInput(f"input {name!r} of shape {list(shape)} is past the limit of {LARGEST_RESULT} elements")
    return np.broadcast_to(_contents(name, declared.dtype, shape, graph, rng), shape).astype(declared.dtype)


def _length(dim: Dim, is_batch: bool, bindings: dict[str, int]) -> int:
    for name in names(dim):
        bindings.setdefault(name, _BATCH if is_batch else _LENGTH)
    length = substitute(dim, bindings)
    assert isinstance(length, int)
    return length


def _contents(name: str, dtype: DType, shape: tuple[int, ...], graph: Graph, rng: np.random.Generator) -> Array:
    if dtype == STRING:
        return np.array("a", STRING)
    if "mask" in name.lower() or dtype == BOOL:
        return np.ones(())
    if dtype in FLOATS:
        return rng.standard_normal(shape)
    if "position" in name.lower() and shape:
        return np.arange(shape[-1])
    # Token ids index a table, whose height bounds them.
    tables = [node.inputs[0] for node in graph.nodes if node.op == "Gather" and node.inputs[1] == name]
    heights = [graph.initializers[table].shape[0] for table in tables if table in graph.initializers]
    return rng.integers(0, min(heights), shape) if heights else np.ones(())
