"""Importing the code that users name as `module:attribute`."""

import importlib
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from a3c.errors import UsageError, one_line


def import_module(name: str) -> ModuleType:
    """Import a user's module, looking in the working folder first, as `python -m` does."""
    folder = str(Path.cwd())
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise UsageError(f"cannot import {name}: {one_line(error)}") from error


def import_object(reference: str) -> Any:
    """The object that `module:attribute` names."""
    module, _, attribute = reference.partition(":")
    if not attribute:
        raise UsageError(f"{reference!r} should have the form module:Class")
    import_module(module)
    try:
        return pkgutil.resolve_name(reference)
    except (AttributeError, ValueError) as error:
        raise UsageError(f"cannot find {reference}: {error}") from error
