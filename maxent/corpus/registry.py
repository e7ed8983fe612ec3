"""Finding the formats that a package's modules declare."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any


@cache
def formats_in(package: str) -> dict[str, Any]:
    """By name, everything in the FORMATS of the package's modules."""
    names = [module.name for module in pkgutil.iter_modules(import_module(package).__path__)]
    return {each.name: each for name in names for each in import_module(f"{package}.{name}").FORMATS}
