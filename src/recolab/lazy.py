"""Names that are imported at their first use: PyTorch alone takes seconds."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.resources import files
from types import ModuleType
from typing import Any


def lazy_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Let a package import each of its public names only when that is first used.

    The names are those that the package's `__init__.py` imports under `if TYPE_CHECKING:`, so that
    editors and type checkers see the same ones.

    Returns:
        The functions to assign to the package's `__getattr__` and `__dir__`.
    """
    source = ast.parse((files(package) / "__init__.py").read_text(encoding="utf-8"))
    homes = {
        alias.name: f"{line.module}"
        for block in source.body
        if isinstance(block, ast.If)
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        if homes[name] == package:
            return import_module(f"{package}.{name}")
        return getattr(import_module(homes[name]), name)

    return find, lambda: sorted({*homes, *vars(sys.modules[package])})


def lazy_module(name: str) -> Any:
    """Return a stand-in for a module, which imports the module when one of its names is used."""
    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = lambda wanted: getattr(import_module(name), wanted)
    return stand_in
