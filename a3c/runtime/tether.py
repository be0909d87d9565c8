"""Making a child die with its parent, from before it spends seconds importing torch."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

PR_SET_PDEATHSIG = 1


class Tether:
    """Takes hold when it is unpickled, so it should be a child's first argument."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _leave_with, (os.getpid(),)


def run_tethered(tether: None, target: Callable[..., None], *arguments: Any) -> None:
    """A process's target. The real one comes after the tether, since naming it imports torch."""
    target(*arguments)


def _leave_with(parent: int) -> None:
    if sys.platform == "linux":  # works even while we are stopped or stuck in native code
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:  # covers a parent that died before the line above, and other systems
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    gc.disable()  # until the child is ready: a quarter of its imports' time would go on this
