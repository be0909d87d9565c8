"""Process-wide state, as environments need it while we run them."""

import contextlib
import multiprocessing
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Have processes that an environment starts forked, unless the user chose another way.

    Any other way runs the user's script again, which is promised to need no main guard.
    """
    chosen = multiprocessing.get_start_method(allow_none=True)
    if sys.platform == "linux":
        multiprocessing.set_start_method(chosen or "fork", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(chosen, force=True)
