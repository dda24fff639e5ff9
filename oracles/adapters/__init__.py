"""One module per runtime, loaded inside a worker. Each needs only numpy, onnx and its runtime, and defines:

- `version() -> str`;
- `load(model: bytes, **options) -> run`, where `run(feeds)` returns the outputs as a list;
- optionally `start(**options)`, called once per process, whose exception means that the target cannot start;
- optionally `max_opset() -> int`, the newest opset that the installed release takes;
- optionally `load_external(model, folder, **options)`, for a model whose weights are in files in that folder;
- optionally `use_threads(count)`, called before each `load`;
- optionally `LARGEST`, the elements of a tensor beyond which a generated model would take it too long;
- optionally `prepare(cases, **options)`, told of the pairs of model and feeds that are about to be run;
- optionally `PACKAGES`, the Python packages in whose lines the site of a failure is sought;
- for an optimizer, `rewrite(model: ModelProto, **options)`, which gives the optimized model; and optionally
  `passes(**options)`, the names that `rewrite` and `load` leave out if they are given as `without`, and
  `fired(model, feeds, **options)`, which tells for each pass whether it changed the model that has just been run;
- for one that runs several variants of a model, `variant(model, feeds, **options)`: the options of the one it gives;
- for a target that runs opdiff's torch lowerings, `source(model, feeds, **options)`, the same in plain torch.

`load` and `run` raise NotImplementedError where the runtime says that it lacks something. The interpreter may be as old
as Python 3.9.
"""
