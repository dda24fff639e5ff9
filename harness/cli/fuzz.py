"""opdiff fuzz."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from .options import Cases, Dims, Inputs, Memory, Out, ReduceTime, SaveIn, Targets, Timeout


def fuzz(
    target: Targets = None,
    op: Annotated[list[str] | None, Option(metavar="NAME", help="Only models that hold one of these.")] = None,
    exclude_op: Annotated[list[str] | None, Option(metavar="NAME", help="No model holds these.")] = None,
    only_op: Annotated[list[str] | None, Option(metavar="NAME", help="No model holds any others.")] = None,
    dtype: Annotated[list[str] | None, Option(metavar="NAME", help="Only data of these types.")] = None,
    opset: Annotated[str | None, Option(metavar="RANGE", help="Such as 17, 13-17 or 13-.")] = None,
    since: Annotated[str | None, Option(metavar="T", help="Fail only on what this earlier release gets right.")] = None,
    passes: Annotated[list[str] | None, Option("--pass", metavar="NAME", help="Aim at this optimizer pass.")] = None,
    around: Annotated[Path | None, Option(metavar="CASE_DIR", help="Search near this case: is its fix whole?")] = None,
    like: Annotated[Path | None, Option(metavar="MODEL.onnx", help="Keep to what this model holds.")] = None,
    sources: Inputs = None,
    dim: Dims = None,
    family: Annotated[list[str] | None, Option(metavar="NAME", help="Only these families of models.")] = None,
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
    from ..running.config import from_flags
    from ..running.runs import fuzz_run

    flags = from_flags(
        targets=target,
        ops=op,
        exclude_ops=exclude_op,
        only_ops=only_op,
        dtypes=dtype,
        opset=opset,
        since=since,
        passes=passes,
        around=around,
        like=like,
        inputs=sources,
        dims=dim,
        families=family,
        time=time,
        examples=examples,
        seed=seed,
        jobs=jobs,
        max_nodes=max_nodes,
        undefined=undefined,
        witnesses=witnesses,
        timeout=timeout,
        memory=memory,
        reduce_time=reduce_time,
        cases=cases,
        save_in=save_in,
        out=out,
        scheduler=scheduler,
    )
    raise Exit(fuzz_run(flags, resume, Path.cwd()))
