"""What tests/triton shares. That folder cannot hold it: as a package, it would be named like Triton itself."""

import importlib.util
from pathlib import Path

ROOT = Path(__file__).parents[2]


def load_script(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, ROOT / path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
