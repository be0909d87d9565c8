"""From a user's settings to a finished run. Every check comes before anything is created."""

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from a3c.api.announcements import closing, opening
from a3c.api.jobs import plan_job
from a3c.api.models import (
    split_env,
)
from a3c.api.nodes import Member
from a3c.api.origins import fresh_origin, resumed_origin
from a3c.errors import UsageError
from a3c.isolation import isolated
from a3c.paths import exists
from a3c.references import importing
from a3c.runs.display import Display
from a3c.runs.env_attributes import refuse_pickles
from a3c.runs.folder import RunFolder, new_folder
from a3c.runs.summary import Summary
from a3c.runtime import gpus
from a3c.runtime.callbacks import as_callbacks
from a3c.runtime.cluster import LAUNCHER_VARIABLE, joined
from a3c.runtime.merger import ENDINGS
from a3c.runtime.processes import start_server
from a3c.runtime.supervisor import SIGNALS, Supervisor
from a3c.settings.fields import build
from a3c.settings.groups import Invocation, MachineSettings
from a3c.settings.resolve import asked_for, gather
from a3c.settings.resolved import references
from a3c.spec import Spec


@isolated()
def run_training(options: Mapping[str, Any], started_at: float, program: str = "") -> Summary:
    """Train with these options. With `program`, the last line says what command to type next."""
    if importing:
        raise UsageError(
            f"{importing[-1]} starts training when it is imported; put that call under "
            'if __name__ == "__main__":'
        )
    name, factory = split_env(options.get("env"))
    given = gather({**options, "env": name})
    invocation = build(Invocation, given)
    given["trust"] = invocation.trust
    callbacks, folder = as_callbacks(invocation.callbacks), _named_folder(invocation)
    alone = LAUNCHER_VARIABLE not in os.environ  # the nodes of a cluster cannot each decide this
    if folder and invocation.resume and alone and (ended := _finished(given, folder)):
        Display(invocation.quiet).say(
            f"{folder.path} has spent its budget, or is solved, after {ended.steps:,} steps. To go "
            "on, give a higher --total-steps or a --max-time"
        )
        return ended
    if not build(MachineSettings, given).debug:
        start_server()
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(joined(build(MachineSettings, given).stall_timeout))
        member = Member.of(cluster, folder) if cluster else None
        if member and member.source:
            stack.enter_context(member.folder.claimed(fresh=False))
            origin = member.resumed_origin(given, restarted=not invocation.resume)
        elif folder and invocation.resume:
            if exists(folder.last):
                stack.enter_context(folder.claimed(fresh=False))
            origin = resumed_origin(given, folder)
        else:
            origin = fresh_origin(given, factory)
        folder = member.folder if member else folder
        if folder and origin.resumed and not invocation.trust:
            refuse_pickles(folder)
        asked = asked_for({**options, "env": name})
        job, agent = plan_job(origin, given, asked, factory, folder, started_at, member)
        if not origin.resumed:
            job = dataclasses.replace(job, folder=folder or new_folder(job.tasks[0].name))
            stack.enter_context(job.folder.claimed(fresh=True))
        if member:
            member.agree(job.settings, agent)
        supervisor = Supervisor(job, agent, origin.model if origin.resumed else None, cluster)
        with Display(invocation.quiet or job.node.index > 0) as display:
            display.say(opening(job, agent, origin, invocation.preset))
            if origin.damaged_best and not job.node.index:
                aside = job.folder.best.replace(job.folder.path / "best.damaged")
                display.warn(f"the best model is damaged, and has been put aside as {aside}")
            for text in (*job.algorithm().warnings(), *gpus.warnings(job, agent)):
                display.warn(text)
            summary = supervisor.run(display, origin.best, [] if job.node.index else callbacks)
        display.say(closing(summary))
        if program:
            step = "--resume" if summary.stop_reason in SIGNALS.values() else "eval"
            trust = " --trust" * bool(
                references(job.settings.values()) + Spec.code_in(job.spec.to_json())
            )
            display.say(f"Next: {program} {step} {shlex.quote(summary.run_dir)}{trust}")
    return summary


def _finished(given: dict[str, Any], folder: RunFolder) -> Summary | None:
    """The summary of a run that has ended, if resuming it like this would train nothing."""
    summary = Summary.read(folder)
    if not summary or summary.stop_reason not in ENDINGS:
        return None
    origin = resumed_origin(given, folder)
    return summary if origin.is_spent and not origin.damaged_best else None


def _named_folder(invocation: Invocation) -> RunFolder | None:
    paths = [Path(name).expanduser() for name in (invocation.resume, invocation.run_dir) if name]
    if invocation.resume and paths[0].name == RunFolder(paths[0]).last.name:
        paths[0] = paths[0].parent
    if len({path.resolve() for path in paths}) > 1:
        raise UsageError("--resume goes on in the run's own folder; to branch off, use --load")
    return RunFolder(paths[0]) if paths else None
