"""Fills the tables that modules add to when they are imported."""

import importlib
import pkgutil
from functools import cache

OPERATOR_MODULES = f"{__package__.rpartition('.')[0]}.ops"


@cache
def import_all(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
