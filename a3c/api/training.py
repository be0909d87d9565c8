"""From a user's settings to a finished run. Every check comes before anything is created."""

import contextlib
import dataclasses
import itertools
import math
import shlex
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from a3c.algorithms import build_algorithm
from a3c.api.agents import load_weights, new_agent, warm_start, with_bases
from a3c.api.models import (
    Environment,
    open_bases,
    split_env,
)
from a3c.api.nodes import Member
from a3c.api.origins import Origin, fresh_origin, resumed_origin
from a3c.api.planning import first_map
from a3c.blueprint import Blueprint
from a3c.errors import UsageError
from a3c.experience.task import Factory, Task, open_task
from a3c.isolation import isolated
from a3c.networks.agent import Agent
from a3c.paths import exists
from a3c.runs.display import Display, score_text
from a3c.runs.folder import RunFolder, new_folder
from a3c.runs.summary import Summary
from a3c.runtime import machine
from a3c.runtime.cluster import joined
from a3c.runtime.crew import pickle_job
from a3c.runtime.job import Job, Node, Stream, derived_seed
from a3c.runtime.processes import start_server
from a3c.runtime.supervisor import SIGNALS, Supervisor
from a3c.settings import Settings
from a3c.settings.fields import build
from a3c.settings.groups import Invocation, MachineSettings
from a3c.settings.resolve import gather


def train(env: Environment | None = None, **options: Any) -> Summary:
    """Train a policy. The keywords are the command's flags, and `env` may also be a function.

    Raises UsageError for wrong input and RunFailed if the run cannot go on. After Ctrl-C or
    SIGTERM it saves, and then lets the signal have its usual effect.
    """
    summary = run_training({"env": env, **options}, time.monotonic())
    if summary.stop_reason == "interrupted":
        raise KeyboardInterrupt
    if summary.stop_reason == "terminated":
        signal.raise_signal(signal.SIGTERM)
    return summary


@isolated()
def run_training(options: Mapping[str, Any], started_at: float, program: str = "") -> Summary:
    """With `program`, the name that the user typed, the last line says what to type next."""
    name, factory = split_env(options.get("env"))
    given = gather({**options, "env": name})
    invocation = build(Invocation, given)
    given["trust"] = invocation.trust
    if not build(MachineSettings, given).debug:
        start_server()
    folder = _named_folder(invocation)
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
        job, agent = _plan(origin, given, factory, folder, started_at, member)
        if not origin.resumed:
            job = dataclasses.replace(job, folder=folder or new_folder(job.tasks[0].name))
            stack.enter_context(job.folder.claimed(fresh=True))
        if member:
            member.agree(job.settings, agent)
        supervisor = Supervisor(job, agent, origin.model if origin.resumed else None, cluster)
        with Display(invocation.quiet or job.node.index > 0) as display:
            display.say(_opening(job, agent, origin))
            if job.settings.values().get("warm_up", 0) >= (
                job.settings.run.total_steps or math.inf
            ):
                display.warn("--warm-up takes up all of --total-steps, so nothing will be learned")
            summary = supervisor.run(display, origin.best)
        display.say(_closing(summary))
        if program:
            step = "--resume" if summary.stop_reason in SIGNALS.values() else "eval"
            trust = " --trust" * any(job.settings.plugins().values())
            display.say(f"Next: {program} {step} {shlex.quote(summary.run_dir)}{trust}")
    return summary


def check_training(given: dict[str, Any], factory: Factory | None, inside: Path) -> None:
    """Raise what a new run with these options would, short of creating anything."""
    _plan(fresh_origin(given, factory), given, factory, RunFolder(inside), 0, None)


def _named_folder(invocation: Invocation) -> RunFolder | None:
    paths = [Path(name).expanduser() for name in (invocation.resume, invocation.run_dir) if name]
    if invocation.resume and paths[0].name == RunFolder(paths[0]).last.name:
        paths[0] = paths[0].parent
    if len({path.resolve() for path in paths}) > 1:
        raise UsageError("--resume goes on in the run's own folder; to branch off, use --load")
    return RunFolder(paths[0]) if paths else None


def _plan(
    origin: Origin,
    given: dict[str, Any],
    factory: Factory | None,
    folder: RunFolder | None,
    started_at: float,
    member: Member | None,
) -> tuple[Job, Agent]:
    settings = machine.with_worker_counts(origin.settings)
    node = member.node(settings) if member else Node()
    if not origin.resumed:
        settings = machine.with_crowding(settings, given, node.other_workers)
    tasks = _open_tasks(settings, factory)
    bases, families = [], origin.model.blueprint.bases if origin.model else ()
    if given.get("basis") and not origin.resumed:
        options = given | {"env": factory or settings.task.env}
        bases = open_bases(settings.choice.basis, tasks[0], options)
        families = tuple(basis.blueprint for basis in bases)
    blueprint = Blueprint(settings, tasks[0].spaces, families)
    if origin.model and (difference := origin.model.blueprint.spaces.difference(blueprint.spaces)):
        raise UsageError(f"the saved model does not fit {tasks[0].name}: its {difference}")
    posts = machine.assign_posts(settings, tasks)

    free = machine.free_memory()
    agent = new_agent(
        blueprint,
        derived_seed(settings.run.seed, Stream.WEIGHTS),
        free // 40,  # a weight has at least ten copies of four bytes
        lambda count: (
            f"this network needs at least {40 * count:,} bytes of memory and {free:,} are free; "
            "lower --hidden-size"
        ),
    )
    weights = origin.model.weights if origin.model else agent.state_dict()
    if not origin.resumed:
        weights = warm_start(agent, weights)
    if bases:  # they replace any that a loaded model has
        weights = with_bases(
            {k: v for k, v in weights.items() if not k.startswith("bases.")}, bases
        )
    source = origin.model.blueprint.settings.algo if origin.model else settings.algo
    load_weights(agent, weights, f"the saved {source} model does not match these settings")
    if settings.network.model == "vin":
        first_map(agent, tasks[0])
    if settings.optimizer.critic_lr and "critic" not in agent.parameter_groups():
        raise UsageError("this critic is part of the actor; --critic-lr needs --separate-critic")

    job = Job(
        build_algorithm(blueprint),
        tasks,
        posts,
        folder or RunFolder(Path("runs")),
        cores=1 if settings.machine.debug else machine.usable_cores(),
        started_at=started_at,
        earlier_seconds=origin.model.record["seconds"] if origin.model and origin.resumed else 0.0,
        node=node,
        chosen=origin.chosen(given),
    )
    machine.check_resources(job, agent)
    if settings.run.stop_when_solved and job.target is None:
        raise UsageError(f"{tasks[0].name} has no threshold for solved; give --target-return")
    if not settings.machine.debug:
        pickle_job(job)
        for name in itertools.chain(*settings.plugins().values()):
            if name.startswith("__main__:"):
                raise UsageError(f"workers cannot import {name}; move it into a module")
    return job, agent


def _open_tasks(settings: Settings, factory: Factory | None) -> tuple[Task, ...]:
    tasks = [first := open_task(settings.task, factory)]
    if name := settings.choice.env2:
        tasks.append(open_task(dataclasses.replace(settings.task, env=name, env_kwargs={})))
    for task in tasks:
        if difference := task.spaces.difference(first.spaces):
            raise UsageError(f"--env2 {task.name} does not fit {first.name}: its {difference}")
        if settings.method.has_target and task.spaces.masked != first.spaces.masked:
            raise UsageError(f"--algo {settings.algo} needs action masks in both tasks or neither")
        imitates = settings.choice.choice_mode == "labels" or settings.algo == "imitation"
        if imitates and not task.labelled:
            who = "--choice-mode labels" if settings.choice.basis else "--algo imitation"
            raise UsageError(f'{who} needs an integer info["label"] from {task.name}')
        if settings.algo == "imitation" and getattr(task.spaces.action_space, "start", False):
            raise UsageError("--algo imitation needs actions that count from 0, as labels do")
    return tuple(tasks)


def _opening(job: Job, agent: Agent, origin: Origin) -> str:
    settings, lines = job.settings, []
    for task in job.tasks:
        posts = [post for post in job.posts if post.task is task]
        devices = ", ".join(dict.fromkeys(post.device for post in posts))
        lines.append(
            f"{task.name} on {posts[0].backend}: {len(posts)} x "
            f"{settings.machine.envs_per_worker} environments ({devices})"
        )
    if job.node.count > 1:
        lines.append(
            f"With {job.node.other_workers} more workers on {job.node.count - 1} other nodes"
        )
    weights = sum(p.numel() for p in agent.parameters() if p.requires_grad)
    memory = "with" if settings.network.lstm else "without"
    verb = "Resuming" if origin.resumed else "Training"
    lines.append(
        f"{verb} {settings.algo} {memory} an LSTM ({weights:,} weights) in {job.folder.path}"
    )
    return "\n".join(lines)


def _closing(summary: Summary) -> str:
    reason = {
        "solved": "Solved",
        "total_steps": "Reached --total-steps",
        "max_time": "Reached --max-time",
    }.get(summary.stop_reason, "Stopped and saved")
    text = f"{reason} after {summary.steps:,} steps and {summary.seconds:.0f} s."
    if summary.best_mean_return is not None:
        text += f" Best test return {score_text(summary.best_mean_return)}"
        confirmed = summary.confirmed_return
        text += "." if confirmed is None else f", and {score_text(confirmed)} on unseen seeds."
    return text
