import importlib.metadata

if any(importlib.metadata.distributions(name="triton")):
    # Before any test can import Triton some other way.
    import opdiff.engine.triton.mode  # noqa: F401
else:
    collect_ignore_glob = ["test_*.py"]
