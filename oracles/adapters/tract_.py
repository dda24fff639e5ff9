"""tract."""

from collections.abc import Callable
from typing import Any

import onnx
import tract

from .limits import declared_limits, fed_inputs, is_numpys, refuse_overrides, require_passable
from .scratch import scratch_folder

_DECLARED_LIMITS = (
    r"Unimplemented\(|Unknown DatumType|can not be typed|U\d+ is not a number",
    # It needs many operands to be constants, and each output's rank to be fixed.
    r"(?i:(expect(s|ed)?|needs?|must be|typable only if)\b.{0,40}\bconst(ants?)?\b)|Params are not const",
    r"Expected dim and value to be determined|output can not have variable rank|shape input is variable",
    r"requires unpacked query, key and value",
)


def version() -> str:
    return tract.version()


def _to_numpy(tensor: Any) -> Any:
    try:
        return tensor.to_numpy()
    except tract.TractError as error:
        # Its type for lengths stands for int64, but the binding cannot read it.
        if "TDim" not in str(error):
            raise
        return tensor.convert_to(tract.DatumType.I64).to_numpy()


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: is_numpys(dtype) and dtype.kind in "biuf")
    names = [value.name for value in fed_inputs(proto)]
    with declared_limits(*_DECLARED_LIMITS), scratch_folder() as folder:
        (folder / "model.onnx").write_bytes(model)
        importer = tract.onnx()
        # Releases before 0.23 have the second name of each pair.
        parsed = (importer.load if hasattr(importer, "load") else importer.model_for_path)(str(folder / "model.onnx"))
    with declared_limits(*_DECLARED_LIMITS):
        runnable = (parsed.into_model if hasattr(parsed, "into_model") else parsed.into_optimized)().into_runnable()

    def run(feeds: dict[str, Any]) -> list[Any]:
        refuse_overrides(proto, feeds)
        with declared_limits(*_DECLARED_LIMITS):
            return [_to_numpy(output) for output in runnable.run([feeds[name] for name in names])]

    return run
