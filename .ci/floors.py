"""Prints the lowest release of each dependency that pyproject.toml allows, as pip requirements."""

import re
import sys
import tomllib
from pathlib import Path

# The floors of these have no wheels for newer Pythons.
FIRST_WHEELS = {"numpy": "2.1.0", "pillow": "10.4.0", "psutil": "5.9.4", "google-re2": "1.1.20250722"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, floor = re.findall(r"^(.+?)>=([\d.]+)", requirement)[0]
    floor = FIRST_WHEELS.get(name, floor) if sys.version_info >= (3, 12) else floor
    # Its older releases come only as CUDA builds of several GB.
    if name != "torch":
        print(f"{name}=={floor}")
