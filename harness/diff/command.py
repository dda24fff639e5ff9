"""Opens two models, compares them, and writes what came of it."""

import shutil
import tempfile
from pathlib import Path

from ...engine.ir.printing import model_text
from ..baseline.layout import files
from ..files import write_folder
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.workers import Workers
from ..models.inputs import Given
from ..models.limit import Limit
from ..models.loading import open_model
from ..models.tracing import within_limits
from ..reporting.difference import Difference
from ..reporting.status import FAILURES, OK
from ..reporting.writers import difference
from ..running.output_folder import output_folder
from .comparison import Comparison


def diff_run(first: Path, second: Path, given: Given, limit: Limit | None, chosen_out: str) -> int:
    result = Difference(str(first), str(second), limit=limit._asdict() if limit else None)
    with (
        output_folder(chosen_out) as out,
        tempfile.TemporaryDirectory(prefix="opdiff-") as scratch,
        Workers() as workers,
        difference.progress() as tick,
    ):
        _clear(out)
        a, b = (open_model(path, Path(scratch, n), result.notes.append) for path, n in ((first, "a"), (second, "b")))

        def record(failure: Observation) -> None:
            ops = ", ".join(failure.example.model.ops[:5])
            result.notes.append(f"{failure.target} gave {failure.verdict} on {ops}: {failure.judgement.detail[:200]}")

        comparison = Comparison(a, b, limit, Path(scratch), Runner(workers, record), tick)
        with within_limits():
            comparison.run(given, result)
        for name, example in zip("ab", comparison.pair or ()):
            text = model_text(example.proto, brief=True)
            write_folder(out / difference.PAIR / name, files(example) | {"model.txt": text.encode()})
            result.pair.append(text)
        difference.write(result, out)
    difference.summarize(result, out)
    return OK if result.is_same else FAILURES


def _clear(out: Path) -> None:
    """Removes an earlier comparison, so that it cannot pass for this one."""
    if (out / difference.DATA).exists():
        for name in (difference.DATA, difference.PAGE):
            (out / name).unlink(missing_ok=True)
        shutil.rmtree(out / difference.PAIR, ignore_errors=True)
