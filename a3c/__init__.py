"""Asynchronous reinforcement learning on Hogwild workers."""

import importlib
import time
from typing import TYPE_CHECKING, Any

from a3c.errors import RunFailed, UsageError

if TYPE_CHECKING:
    from a3c.api import Policy, evaluate, export, load, sweep, train

__all__ = ["Policy", "RunFailed", "UsageError", "evaluate", "export", "load", "sweep", "train"]

IMPORTED_AT = time.monotonic()


def __getattr__(name: str) -> Any:
    # The API imports torch, which `--help` should not wait for.
    if name in __all__:
        return getattr(importlib.import_module("a3c.api"), name)
    raise AttributeError(f"module 'a3c' has no attribute {name!r}")
