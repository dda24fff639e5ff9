"""opdiff fuzz."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from .options import Cases, Dims, Inputs, Memory, Out, ReduceTime, SaveIn, Targets, Timeout

Names = list[str] | None


def fuzz(
    targets: Targets = None,
    ops: Annotated[Names, Option("--op", metavar="NAME", help="Only models that hold one of these.")] = None,
    exclude_ops: Annotated[Names, Option("--exclude-op", metavar="NAME", help="No model holds these.")] = None,
    only_ops: Annotated[Names, Option("--only-op", metavar="NAME", help="No model holds any others.")] = None,
    dtypes: Annotated[Names, Option("--dtype", metavar="NAME", help="Only data of these types.")] = None,
    opset: Annotated[str | None, Option(metavar="RANGE", help="Such as 17, 13-17 or 13-.")] = None,
    since: Annotated[str | None, Option(metavar="T", help="Fail only on what this earlier release gets right.")] = None,
    passes: Annotated[Names, Option("--pass", metavar="NAME", help="Aim at this optimizer pass.")] = None,
    around: Annotated[Path | None, Option(metavar="CASE_DIR", help="Search near this case: is its fix whole?")] = None,
    like: Annotated[Path | None, Option(metavar="MODEL.onnx", help="Keep to what this model holds.")] = None,
    inputs: Inputs = None,
    dims: Dims = None,
    families: Annotated[Names, Option("--family", metavar="NAME", help="Only these families of models.")] = None,
    time: Annotated[str | None, Option(metavar="DURATION", help="Such as 90s, 10m or 8h.", show_default="60s")] = None,
    examples: Annotated[int | None, Option(metavar="N", help="Run this many, repeatably, in place of --time.")] = None,
    seed: Annotated[int | None, Option(metavar="N", show_default="random")] = None,
    jobs: Annotated[int | None, Option(metavar="N", show_default="all cores")] = None,
    max_nodes: Annotated[int | None, Option(metavar="N", help="The largest graph.", show_default="48")] = None,
    undefined: Annotated[
        bool | None,
        Option("--undefined", help="Also try undefined inputs, on which only a crash or hang is a finding."),
    ] = None,
    witnesses: Annotated[bool | None, Option(help="Ask other oracles about each new case.", show_default="yes")] = None,
    timeout: Timeout = None,
    memory: Memory = None,
    reduce_time: ReduceTime = None,
    cases: Cases = None,
    save_in: SaveIn = None,
    out: Out = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
) -> None:
    """Generate models, run them on the targets, and save each mismatch as a minimal case."""
    # Each parameter has the name of its setting.
    flags = {name: value for name, value in locals().items() if name != "resume"}
    from ..running.config import from_flags
    from ..running.runs import fuzz_run

    raise Exit(fuzz_run(from_flags(**flags), resume, Path.cwd()))
