"""Running a few functions side by side, in processes that last no longer than they do."""

import contextlib
import gc
import pickle
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

import cloudpickle

from a3c.errors import RunFailed, UsageError, one_line
from a3c.runtime import tether
from a3c.runtime.tether import Tether, clean_start, run_tethered

T = TypeVar("T")


class Errand(Generic[T]):
    """A function at work in a process of its own. Its pipe can be read once it is over."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.pipe, theirs = tether.CONTEXT.Pipe(duplex=False)
        arguments = Tether(), _run, cloudpickle.dumps(work), theirs
        self.process = tether.CONTEXT.Process(target=run_tethered, args=arguments)
        try:
            with clean_start(), theirs:
                self.process.start()
        except (KeyboardInterrupt, SystemExit):  # nobody else knows of it yet
            if self.process.pid:
                self.close()
            raise

    def result(self) -> T:
        try:
            result = self.pipe.recv()
        except EOFError:
            raise RunFailed("its process died") from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def side_by_side(works: Sequence[Callable[[], T]]) -> list[T]:
    """The results, in order. The last is worked out in this process."""
    with contextlib.ExitStack() as stack:
        errands = [stack.enter_context(contextlib.closing(Errand(work))) for work in works[:-1]]
        own = works[-1]()
        try:
            return [*(errand.result() for errand in errands), own]
        except RunFailed as error:
            raise RunFailed(f"a helper failed: {error}; --workers 1 does without them") from None


def _run(parcel: bytes, pipe: Connection) -> None:
    try:
        work = pickle.loads(parcel)
        gc.enable()
        pipe.send(work())
    except (RunFailed, UsageError) as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(RunFailed(one_line(error)))
