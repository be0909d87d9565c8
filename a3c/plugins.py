"""Importing code that may not be there: what users name as `module:attribute`, and extras."""

import importlib
import importlib.metadata
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from a3c.errors import UsageError, one_line

NAME = "hogwild-a3c"


def import_module(name: str) -> ModuleType:
    """Import a user's module, looking in the working folder first, as `python -m` does."""
    from a3c.isolation import users_code  # it imports torch, which `plot` should not wait for

    folder = str(Path.cwd())
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    try:
        with users_code():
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


def import_extra(module: str, extra: str, wanted_by: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"{wanted_by} needs {module}: {install_command(extra)}") from error


def install_command(extra: str) -> str:
    """By name only where pip has this copy on record. The package is not on PyPI, so otherwise a
    stranger's could be fetched."""
    pip = "pip install"
    if extra == "box2d":  # it has no wheel, and its build needs swig without saying so
        pip += " swig setuptools && pip install --no-build-isolation"
    if any(found.read_text("RECORD") for found in importlib.metadata.distributions(name=NAME)):
        return f'run {pip} "{NAME}[{extra}]"'
    return f'in the project\'s folder, run {pip} -e ".[{extra}]"'
