"""Processes forked from one that has already imported torch, which takes most of a short run.

They are real processes that run the real code. Only their start differs, and the fault tests
cover that.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import forkserver
from pathlib import Path

import pytest

import a3c
from a3c import cli
from a3c.runtime import tether

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload([__name__, "a3c.api", "a3c.runs.pictures"])


def use(patch):
    """Make the children of runs and sweeps start in this way too."""
    patch.setattr(tether, "CONTEXT", CONTEXT)
    patch.setattr(tether.Tether, "__reduce__", lambda _: (_pass_on, ()))


def _pass_on():
    use(patch := pytest.MonkeyPatch())
    patch.setattr(forkserver._forkserver, "ensure_running", lambda: None)  # it is our parent


def command(*arguments):
    """Like `python main.py ARGUMENTS`."""
    return _run(cli.main, ["main.py", *map(str, arguments)])


def python(code):
    """Like `python -c CODE`."""
    return _run(_execute, ["-c", code])


def _execute():
    sys.path.insert(0, str(Path.cwd()))
    exec(sys.argv.pop(), {"__name__": "__main__"})


def _run(function, argv):
    with tempfile.NamedTemporaryFile("w+") as out, tempfile.NamedTemporaryFile("w+") as errors:
        process = CONTEXT.Process(target=_main, args=(function, argv, out.name, errors.name))
        with tether.clean_start():
            process.start()
        process.join(180)
        process.kill()
        return subprocess.CompletedProcess(argv, process.exitcode, out.read(), errors.read())


def _main(function, argv, *outputs):
    _pass_on()
    for descriptor, name in enumerate(outputs, 1):
        os.dup2(os.open(name, os.O_WRONLY), descriptor)
    sys.argv, a3c.IMPORTED_AT = argv, time.monotonic()
    function()
