"""`sweep`: many runs, ranked."""

import signal
from collections.abc import Sequence

from a3c.cli import import_api
from a3c.cli.flags import mirror, parse, program_name
from a3c.cli.train_command import flag_groups
from a3c.runtime.processes import start_server
from a3c.settings.sweep import SweepSettings

DESCRIPTION = (
    "Train every point of a grid, or search ranges with Optuna, and rank the results. Training's "
    "flags apply to every run; --run-dir and --resume name the sweep's own folder."
)


def run(arguments: Sequence[str]) -> int:
    groups = {"sweep": mirror(SweepSettings)} | flag_groups()
    options = parse("sweep", DESCRIPTION, groups, arguments)
    start_server()
    import_api()
    from a3c.api.sweeping import run_sweep

    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, but not under nohup
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    run_sweep(options, program_name())
    return 0
