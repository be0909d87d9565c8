"""From settings to a job that can run. Everything is checked here, and nothing is created."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from a3c.api.agents import load_weights, new_agent, warm_start
from a3c.api.effects import refuse_ineffective
from a3c.api.models import held_out_task, open_bases
from a3c.api.nodes import Member
from a3c.api.origins import Origin, fresh_origin
from a3c.api.simulators import is_plentiful, room_for, spreads, with_simulator
from a3c.choice import with_bases
from a3c.errors import UsageError
from a3c.experience.actor import to_tensors
from a3c.experience.registry import preset_id
from a3c.experience.task import Factory, Task, open_task
from a3c.learning import build_algorithm
from a3c.networks.agent import Agent
from a3c.presets import preset_files
from a3c.runs.folder import RunFolder
from a3c.runs.model_file import SavedModel
from a3c.runtime import machine
from a3c.runtime.job import Job, Node, Stream, derived_seed
from a3c.runtime.pool import pickle_job
from a3c.settings import Settings
from a3c.settings.fields import build, flag, names
from a3c.settings.groups import Invocation, NetworkSettings
from a3c.settings.resolve import asked_for, gather
from a3c.spec import Spec


def trial_job(options: Mapping[str, Any], factory: Factory | None, at: Path) -> tuple[Job, Agent]:
    """The job of a new run with these options, for seeing what would be refused."""
    given = gather(options)
    origin = fresh_origin(given, factory)
    return plan_job(origin, given, asked_for(options), factory, RunFolder(at), 0, None)


def plan_job(
    origin: Origin,
    given: dict[str, Any],
    asked: Collection[str],
    factory: Factory | None,
    folder: RunFolder | None,
    started_at: float,
    member: Member | None,
) -> tuple[Job, Agent]:
    """Check a run, and return its job and an agent with its first weights.

    `asked` names the settings that the user picked one by one.
    """
    tasks = _open_tasks(origin, factory)
    held_out = held_out_task(origin.settings, factory)
    room = room_for(
        _with_task_defaults(origin, given, tasks[0]), given, [*tasks, *filter(None, [held_out])]
    )
    settings = machine.with_worker_counts(room.settings, spreads(room.settings, tasks[0]))
    node = member.node(settings) if member else Node()
    if not origin.resumed:
        # All nodes must agree on the settings, whatever their devices.
        large = (
            settings.machine.all_on_gpus and node.count == 1 and is_plentiful(settings, tasks, room)
        )
        settings = machine.with_crowding(settings, given, node.other_workers, large)
    settings, note = with_simulator(settings, given, tasks, room, origin.resumed)
    bases, families = [], origin.model.spec.bases if origin.model else ()
    if given.get("basis") and not origin.resumed:
        options = given | {"env": factory or settings.task.env}
        bases = open_bases(settings.run.basis, tasks[0], options)
        families = tuple(basis.spec for basis in bases)
    tasks = _fitted(tasks, settings, origin, families)
    spec = Spec(settings, tasks[0].spaces, families)
    for task in tasks:
        build_algorithm(spec).check(task)
    test_task = tasks[0]
    if held_out:
        complaint = f"a model of {test_task.name} cannot play --eval-env {held_out.name}"
        test_task = held_out.as_seen_by(spec.spaces, complaint)
        test_task = _for_this_run(test_task, settings)
    placements = machine.place_workers(settings, tasks)
    agent = _first_agent(spec, tasks[0], origin, bases)
    _check_network(agent, spec, tasks[0], origin, asked)

    job = Job(
        spec,
        tasks,
        test_task,
        placements,
        folder or RunFolder(Path("runs")),
        cores=1 if settings.machine.debug else machine.usable_cores(),
        started_at=started_at,
        earlier_seconds=origin.model.record["seconds"] if origin.model and origin.resumed else 0.0,
        node=node,
        chosen=origin.chosen(given),
        extended_at=origin.extended_at,
        one_environment=room.alone,
        note=note,
    )
    machine.check_resources(job, agent)
    if settings.run.stop_when_solved and job.target is None:
        changes = ", ".join(test_task.settings.changes())
        what = f"{test_task.name} with {changes}" if changes else test_task.name
        raise UsageError(f"{what} has no threshold for solved; give --target-return")
    if not settings.machine.debug:
        pickle_job(job)
    return job, agent


def _open_tasks(origin: Origin, factory: Factory | None) -> tuple[Task, ...]:
    settings, known = origin.settings, origin.task
    tasks = [
        known if known and known.settings == settings.task else open_task(settings.task, factory)
    ]
    if name := settings.run.env2:
        tasks.append(open_task(dataclasses.replace(settings.task, env=name, env_kwargs={})))
    return tuple(tasks)


def _with_task_defaults(origin: Origin, given: Mapping[str, Any], task: Task) -> Settings:
    """The settings, with the method's defaults for these spaces unless something else has a say."""
    settings = origin.settings
    if origin.model or settings.run.basis:
        return settings
    if build(Invocation, given).preset and preset_files(
        preset_id(task.name), task.settings.changes()
    ):
        return settings
    defaults = settings.method.task_defaults(task.spaces, given)
    return settings.replace(**{k: value for k, value in defaults.items() if k not in given})


def _fitted(
    tasks: Sequence[Task], settings: Settings, origin: Origin, bases: tuple[Spec, ...]
) -> tuple[Task, ...]:
    """Fit the tasks to one model's spaces: the saved model's, the bases', or else a new one's."""
    first = tasks[0]
    spaces = dataclasses.replace(first.spaces, wide=any(task.spaces.wide for task in tasks))
    if origin.model:
        saved = origin.model.spec.spaces
        spaces = saved if origin.resumed else dataclasses.replace(saved, masked=spaces.masked)
    elif bases:
        spaces = dataclasses.replace(bases[0].spaces, masked=spaces.masked, wide=spaces.wide)
    if origin.resumed and not spaces.masked:  # it goes on as it began, whatever is obeyed today
        first = dataclasses.replace(first, read_mask=None)
    for task in (task for task in tasks if task.hides_mask and not origin.resumed):
        raise UsageError(
            f"a wrapper hides the action mask in {task.name}'s observation, so illegal actions "
            "would be played; leave it out, as Dict observations need none"
        )
    fitted = [first.as_seen_by(spaces, f"the saved model does not fit {first.name}")]
    for task in tasks[1:]:
        if difference := task.spaces.difference(spaces):
            raise UsageError(f"--env2 {task.name} does not fit {first.name}: its {difference}")
        if settings.method.has_target and task.spaces.masked != first.spaces.masked:
            raise UsageError(f"--algo {settings.algo} needs action masks in both tasks or neither")
        fitted.append(task.as_seen_by(spaces, ""))
    return tuple(_for_this_run(task, settings) for task in fitted)


def _for_this_run(task: Task, settings: Settings) -> Task:
    return dataclasses.replace(
        task,
        fails_at_once=settings.machine.debug,
        threads=machine.simulator_threads(settings),
        timeout=settings.machine.stall_timeout,
        skips_stragglers=not settings.is_repeatable,
    )


def _first_agent(spec: Spec, task: Task, origin: Origin, bases: list[SavedModel]) -> Agent:
    free, settings = machine.free_memory(), spec.settings
    agent = new_agent(
        spec,
        derived_seed(settings.run.seed, Stream.WEIGHTS),
        free // 40,  # a weight has at least ten copies of four bytes
        lambda count: (
            f"this network needs at least {40 * count:,} bytes of memory and {free:,} are free; "
            "lower --hidden-size"
        ),
    )
    first = task.spaces.observations.encode([task.first_observation])
    agent.measure_from(to_tensors(first, torch.device("cpu")))
    weights = origin.model.weights if origin.model else agent.state_dict()
    if not origin.resumed:
        weights = warm_start(agent, weights)
    if bases:  # they replace any that a loaded model has
        weights = with_bases(weights, [basis.weights for basis in bases])
    try:
        load_weights(agent, weights, "the saved model does not match these settings")
    except UsageError as error:
        raise (origin.model and _mismatch(origin.model.spec.settings, settings)) or error from None
    return agent


def _mismatch(saved: Settings, settings: Settings) -> UsageError | None:
    """Name the settings that keep saved weights from fitting."""
    before, after = saved.values(), settings.values()
    suspects = [*names(NetworkSettings), *(n for n in saved.listed("structural") if n != "basis")]
    if not (saved.method.interchangeable and settings.method.interchangeable):
        suspects = ["algo"] if saved.algo != settings.algo else suspects
    found = [
        f"{flag(name)} {before[name]!r:.80}, not {after[name]!r:.80}"
        for name in suspects
        if name in before.keys() & after.keys() and before[name] != after[name]
    ]
    return UsageError(f"the saved model has {'; '.join(found)}") if found else None


def _check_network(
    agent: Agent, spec: Spec, task: Task, origin: Origin, asked: Collection[str]
) -> None:
    trained = agent.learning_agent()
    trained.architecture.check(trained, task)
    loaded = origin.model.spec.settings if origin.model else None
    refuse_ineffective(build_algorithm(spec), trained, asked, loaded)
