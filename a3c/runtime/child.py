"""The main loop of a worker or test process."""

import contextlib
import faulthandler
import gc
import os
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
import torch
from setproctitle import setproctitle

from a3c.errors import RunFailed, UsageError, one_line
from a3c.isolation import isolated
from a3c.runs.logs import Row, append_line
from a3c.runtime import gpus
from a3c.runtime.counters import TESTER, Counters
from a3c.runtime.job import Job, Send
from a3c.runtime.remote import unpacked
from a3c.runtime.shared_model import SharedModel
from a3c.runtime.tester import Tester
from a3c.runtime.worker import Worker

DUMP_STACK = signal.SIGUSR1
WARNINGS_KEPT = 5


def role_name(row: int) -> str:
    return "test" if row == TESTER else f"worker-{row}"


def build_role(
    row: int, job: Job, shared_model: SharedModel, counters: Counters, send: Send
) -> Worker | Tester:
    if row == TESTER:
        return Tester(job, shared_model, counters, send)
    return Worker(job, shared_model, counters, send, row)


@isolated()
def child_main(
    pipe: Connection, row: int, pickled_job: bytes, shared_model: SharedModel, counters: Counters
) -> None:
    """Run the worker or tester of this row of the counters, and report on `pipe` how it ends."""

    def send(kind: str, content: Row) -> None:
        pipe.send((kind, content))

    log = None
    try:
        job: Job = unpacked(pickled_job)
        setproctitle(f"a3c {role_name(row)} {job.folder.path}")
        log = job.folder.log(role_name(row))
        dumps = log.open("a")
        faulthandler.enable(dumps)
        faulthandler.register(DUMP_STACK, dumps)
        if row != TESTER:
            _pin_to_core_and_device(job, row)
        _log_warnings(log)
        role = build_role(row, job, shared_model, counters, send)
        gc.freeze()
        send("ready", {})
        heartbeat = counters.heartbeat(row)
        while role.work():
            heartbeat()
            if row == TESTER:
                time.sleep(0.05)
        send("done", {})
        role.close()
    except BaseException as error:
        if log:
            with contextlib.suppress(OSError):  # a full disk may be the very error
                append_line(log, traceback.format_exc())
        with contextlib.suppress(OSError):
            full = isinstance(error, torch.OutOfMemoryError)
            text = f"the GPU is out of memory; {gpus.SMALLER}" if full else one_line(error)
            send(
                "error", {"text": text, "fatal": full or isinstance(error, RunFailed | UsageError)}
            )
        _exit(1)
    _exit(0)


def _exit(code: int) -> None:
    """Exit at once, without waiting for any thread or process of an environment's."""
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    for process in psutil.Process().children(recursive=True):  # simulators
        with contextlib.suppress(psutil.Error):
            process.kill()
    os._exit(code)


def _log_warnings(log: Path) -> None:
    """Send warnings to the log, only the first few from each line: some come on every step."""
    counts: Counter[tuple[str, int]] = Counter()

    def show(message: Warning | str, kind: type, file: str, line: int, *_: Any) -> None:
        counts[file, line] += 1
        if counts[file, line] <= WARNINGS_KEPT:
            append_line(log, f"warning: {message}")

    warnings.showwarning = show  # type: ignore[assignment]


def _pin_to_core_and_device(job: Job, rank: int) -> None:
    placement = job.placements[rank]
    if placement.core is not None:
        # EnvPool's thread inherits this, and so shares the worker's cache.
        os.sched_setaffinity(0, {placement.core})
    if placement.device != "cpu":
        torch.cuda.set_device(placement.device)
