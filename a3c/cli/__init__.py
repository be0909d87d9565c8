"""The command line. Commands import torch only once their flags are parsed."""

import gc
import importlib
import os
import signal
import sys

from a3c.errors import RunFailed, UsageError, did_you_mean, one_line

COMMANDS = ("train", "eval", "check", "status", "plot", "sweep", "export", "import")


def import_api() -> None:
    """Import torch and the rest, which goes a quarter faster without the garbage collector."""
    gc.disable()
    importlib.import_module("a3c.api")
    gc.freeze()
    gc.enable()


def main() -> None:
    arguments = sys.argv[1:]
    command = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        if command not in COMMANDS:
            hint = did_you_mean(command, COMMANDS) or "; to train, use --env ID"
            raise UsageError(f"unknown command {command!r:.80}{hint}")
        code = importlib.import_module(f"a3c.cli.{command}_command").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 128 + signal.SIGPIPE
    except (UsageError, RunFailed) as error:
        if "--debug" in arguments and isinstance(error, RunFailed):
            raise
        print(f"error: {one_line(error)}", file=sys.stderr)
        code = 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)
