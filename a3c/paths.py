"""Asking whether a path is there, where only "not found" means no.

`Path.exists` and its like also say no on any other error, such as a network mount's stale handle.
A run would then be taken for absent, and overwritten.
"""

import stat
from pathlib import Path

from a3c.errors import UsageError


def exists(path: Path) -> bool:
    return bool(_mode(path))


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except FileNotFoundError, NotADirectoryError:
        return 0
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot look at {path}: {getattr(error, 'strerror', error)}") from None
