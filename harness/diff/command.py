"""Opens two models, compares them, and writes what came of it."""

import shutil
import tempfile
from pathlib import Path

from ...engine.example import Example
from ...engine.ir.printing import model_text
from ...engine.numerics.tensor import Plain
from ..baseline.layout import files
from ..files import write_folder
from ..judging.runner import Runner
from ..judging.workers import Workers
from ..models.inputs import Given
from ..models.loading import open_model
from ..models.trace import borrowed, within_free_memory
from ..reporting.difference import Difference
from ..reporting.status import FAILURES, OK
from ..reporting.writers import difference
from ..running.output_folder import output_folder
from .comparison import Comparison


def diff_run(first: Path, second: Path, given: Given, chosen_out: str) -> int:
    result = Difference(str(first), str(second))
    with (
        output_folder(chosen_out) as out,
        tempfile.TemporaryDirectory(prefix="opdiff-") as scratch,
        Workers() as workers,
        difference.progress() as tick,
    ):
        _clear(out)
        opened = [open_model(path, Path(scratch, name)) for path, name in ((first, "a"), (second, "b"))]

        def borrow(example: Example) -> list[Plain] | None:
            return borrowed(Runner(workers), example)

        comparison = Comparison(opened[0], opened[1], Path(scratch), borrow, tick)
        with within_free_memory():
            comparison.run(given, result)
        for name, example in zip("ab", comparison.pair or ()):
            text = model_text(example.proto, brief=True)
            write_folder(out / difference.PAIR / name, files(example) | {"model.txt": text.encode()})
            result.pair.append(text)
        difference.write(result, out)
    difference.summarize(result, out)
    return OK if result.is_same else FAILURES


def _clear(out: Path) -> None:
    """An earlier comparison must not stand in for this one."""
    if (out / difference.DATA).exists():
        for name in (difference.DATA, difference.PAGE):
            (out / name).unlink(missing_ok=True)
        shutil.rmtree(out / difference.PAIR, ignore_errors=True)
