"""Running a few functions side by side, in processes that last no longer than they do."""

import contextlib
import gc
import multiprocessing
import pickle
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import TypeVar

import cloudpickle

from a3c.errors import RunFailed, UsageError, one_line
from a3c.runtime.tether import Tether, clean_start, run_tethered

T = TypeVar("T")


def side_by_side(errands: Sequence[Callable[[], T]]) -> list[T]:
    """The results, in order. The last errand is run in this process."""
    context, pipes, results = multiprocessing.get_context("spawn"), [], []
    with contextlib.ExitStack() as stack:
        for errand in errands[:-1]:
            ours, theirs = context.Pipe(duplex=False)
            arguments = Tether(), _run, cloudpickle.dumps(errand), theirs
            process = context.Process(target=run_tethered, args=arguments)
            with clean_start(), theirs:
                process.start()
                stack.callback(process.join)
                stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        own = errands[-1]()
        for pipe in pipes:
            try:
                results.append(pipe.recv())
            except EOFError:
                raise RunFailed("a helper process died; --workers 1 does without them") from None
            if isinstance(results[-1], Exception):
                raise results[-1]
    return [*results, own]


def _run(parcel: bytes, pipe: Connection) -> None:
    try:
        errand = pickle.loads(parcel)
        gc.enable()
        pipe.send(errand())
    except (RunFailed, UsageError) as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(RunFailed(f"a helper process failed: {one_line(error)}; try --workers 1"))
