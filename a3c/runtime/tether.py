"""Starting a child cleanly, and tied to its parent from before it imports torch."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from typing import Any

CONTEXT = multiprocessing.get_context("spawn")  # a fork would inherit the threads of torch
PR_SET_PDEATHSIG = 1
CHILD_VARIABLES = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # Or glibc returns each large batch to the kernel, and every page of the next one faults.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**30)),
}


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


@contextlib.contextmanager
def clean_start() -> Iterator[None]:
    """Children begin with one thread, deaf to Ctrl-C, and without running the user's script.

    So a script needs no `if __name__ == "__main__"`.
    """
    resource_tracker.ensure_running()  # starting it would unblock the signal
    variables = {name: os.environ.get(name) for name in CHILD_VARIABLES}
    main = sys.modules["__main__"]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    os.environ.update(CHILD_VARIABLES)
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in variables.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
