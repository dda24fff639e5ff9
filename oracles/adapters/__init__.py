"""One module per runtime, loaded inside a worker. Each needs only numpy, onnx and its runtime, and defines:

- `version() -> str`;
- `load(model: bytes, **options) -> run`, where `run(feeds)` returns the outputs as a list;
- optionally `max_opset() -> int`, the newest opset that the installed release takes;
- optionally `start(**options)`, for set-up that must not precede a fork. If it raises, the target cannot start.

Either step raises NotImplementedError where the runtime says that it lacks something. A case's `repro.py` embeds the
module's source, so it imports nothing relatively unless its runtime is opdiff itself.
"""
