"""`status`: whether a run is alive, and how far it has come."""

import json
from collections.abc import Sequence
from pathlib import Path

from a3c.cli.flags import Output, mirror, parse, positional
from a3c.errors import UsageError
from a3c.runs.display import TROUBLES, describe
from a3c.runs.status import run_status


def run(arguments: Sequence[str]) -> int:
    fields = [positional("run", "RUN", "A run folder."), *mirror(Output)]
    options = parse("status", "Say how a run is doing.", {"status": fields}, arguments)
    if "run" not in options:
        raise UsageError("name the run folder")
    status = run_status(Path(options["run"]).expanduser())
    if options.get("json"):
        print(json.dumps(status))
        return 0
    facts = {"state": status["state"]}
    if status["state"] == "ended":
        facts["state"] += ": " + ": ".join(filter(None, (status["stop_reason"], status["error"])))
        facts["solved"] = "yes" if status["solved"] else "no"
    elif status["state"] == "dead":
        facts["state"] += ": it was killed, or its machine went down; go on with --resume"
    if "progress" in status:
        facts |= {"progress": f"{status['progress']:.0%}"} | describe(status)
        facts |= {name.replace("_", " "): f"{status.get(name, 0):,}" for name in TROUBLES}
        if status["state"] != "running":
            del facts["left"], facts["workers"]
    if "checkpoint_age_seconds" in status:
        facts["checkpoint"] = f"{status['checkpoint_age_seconds']:,.0f} s ago"
    for name, fact in facts.items():
        print(f"{name:17}{fact}")
    return 0
