"""One module per runtime, loaded inside a worker. Each needs only numpy, onnx and its runtime, and defines:

- `version() -> str`;
- `load(model: bytes, **options) -> run`, where `run(feeds)` returns the outputs as a list;
- optionally `start(**options)`, called once per process, whose exception means that the target cannot start;
- optionally `max_opset() -> int`, the newest opset that the installed release takes;
- optionally `use_threads(count)`, called before each `load`;
- optionally `LARGEST`, the elements of a tensor beyond which a generated model would take it too long;
- optionally `prepare(cases, **options)`, told of the pairs of model and feeds that are about to be run.

`load` and `run` raise NotImplementedError where the runtime says that it lacks something.

A case's `repro.py` holds the module's source, with that of a sibling in place of each `from .sibling import ...`. So
such an import fits on one line and renames nothing, and the two modules share no name but those above. Only an adapter
whose runtime is part of opdiff imports from further up. The interpreter may be as old as Python 3.9.
"""
