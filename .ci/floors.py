"""Prints the lowest release of each dependency that pyproject.toml allows, as pip requirements."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, floor = re.findall(r"^(.+?)>=([\d.]+)", requirement)[0]
    # Its older releases come only as CUDA builds of several GB.
    if name != "torch":
        print(f"{name}=={floor}")
