"""Tuned settings, one TOML file for each family of tasks.

`envs` lists the ids that a file covers, as shell patterns, and `arguments` any of their
arguments that may take other values. Its other top-level keys apply to every method, and a table
applies to the method or family that it is named after. Where several files cover a task, they are
laid over each other in the order of their names.
"""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from importlib import resources
from typing import Any


def preset_files(env_id: str, changes: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
    """By name, the contents of the files that cover a task with these changes to it."""
    found = {}
    for file in sorted(resources.files(__name__).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            data = tomllib.loads(file.read_text(encoding="utf-8"))
            covered = {*changes} <= {*data.pop("arguments", ())}
            if any(fnmatchcase(env_id, pattern) for pattern in data.pop("envs")) and covered:
                found[file.name.removesuffix(".toml")] = data
    return found


def preset(env_id: str, tables: Iterable[str], changes: Iterable[str] = ()) -> dict[str, Any]:
    """The tuned settings for a task, with later tables overriding earlier ones."""
    values: dict[str, Any] = {}
    for data in preset_files(env_id, changes).values():
        values |= {key: value for key, value in data.items() if not isinstance(value, dict)}
        for table in tables:
            values |= data.get(table, {})
    return values
