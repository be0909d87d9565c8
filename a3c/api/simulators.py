"""Fitting a run to its simulator: how many instances to have, and how to step them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from a3c.errors import UsageError
from a3c.experience.backends import TWINS, choose_backend
from a3c.experience.coexistence import draws_globally, interference
from a3c.experience.task import Task
from a3c.references import ENVPOOL
from a3c.runtime.machine import free_memory, usable_cores
from a3c.settings import Settings

MESSAGE_SECONDS = 0.0003  # of a core, for one step in another process
PROCESS_BYTES = 20 * 2**20  # that one has to itself, beside its environment
MOST_ENVS_PER_WORKER, MOST_ENVS = 32, 128  # that waiting is filled with
LEAST_ENVS_TO_SPREAD = 8


class Room(NamedTuple):
    """What the task's instances allow."""

    settings: Settings
    cause: str = ""  # why a process can have only one, if that is so
    anywhere: bool = False  # whether that may hold among processes too
    alone: bool = False  # whether the run can have only one


def room_for(settings: Settings, given: Mapping[str, Any], tasks: Sequence[Task]) -> Room:
    """Lower the number of workers if the task's instances cannot coexist."""
    if not (found := next(filter(None, map(interference, tasks)), None)):
        return Room(settings)
    (cause, anywhere), wanted = found, settings.machine
    if settings.task.backend == "processes" and not anywhere:
        return Room(settings, cause)
    if wanted.debug and (wanted.workers or 1) > 1 and "workers" in given:
        raise UsageError(f"--debug has room for one environment, as {cause}; leave out --workers")
    workers = 1 if wanted.debug else wanted.workers or (1 if anywhere else None)
    alone = workers == 1 and (anywhere or wanted.debug)
    return Room(settings.replace(workers=workers), cause, anywhere, alone)


def spreads(settings: Settings, task: Task) -> bool:
    """Whether one worker's environments can step on several cores, in threads or processes."""
    if settings.machine.envs_per_worker < LEAST_ENVS_TO_SPREAD:
        return False
    backend = choose_backend(task, settings.task.backend)
    if backend in (*TWINS, "processes") or task.name.startswith(ENVPOOL):
        return True
    return settings.task.backend == "auto" and not task.is_vector and _is_slow(task)


def is_plentiful(settings: Settings, tasks: Sequence[Task], room: Room) -> bool:
    """Whether a worker can have many environments, with cheap steps if a timing may count."""
    slow = not settings.is_repeatable and any(map(_is_slow, tasks))
    return not (slow or room.cause or any(task.fixed_envs for task in tasks))


def _is_slow(task: Task) -> bool:
    return task.speed.waits or task.speed.cpu_seconds > 10 * MESSAGE_SECONDS


def with_simulator(
    settings: Settings, given: Mapping[str, Any], tasks: Sequence[Task], room: Room, resumed: bool
) -> tuple[Settings, str]:
    """Settle the back end and the environments of a worker. Also returns a note for the user."""
    task, asked = tasks[0], "envs_per_worker" in given
    if task.fixed_envs:
        if asked and settings.machine.envs_per_worker != task.fixed_envs:
            raise UsageError(
                f"{task.name} has {task.fixed_envs} environments; leave out --envs-per-worker, or "
                "let its function take num_envs"
            )
        return settings.replace(envs_per_worker=task.fixed_envs), ""
    note = ""
    if (
        not room.anywhere
        and not any(each.is_vector for each in tasks)
        and _processes_pay(settings, task, room)
    ):
        settings, milliseconds = settings.replace(backend="processes"), 1000 * task.speed.seconds
        note = f"Environments step in processes of their own, as a step takes {milliseconds:.3g} ms"
    if room.cause and (room.anywhere or settings.task.backend != "processes"):
        if settings.machine.envs_per_worker > 1 and asked:
            raise UsageError(
                f"a process has room for one environment, as {room.cause}; leave out "
                "--envs-per-worker"
            )
        note = f"Each process has one environment, as {room.cause}"
        return settings.replace(envs_per_worker=1), note
    concurrent = settings.task.backend in ("processes", "threads")
    if concurrent and task.speed.waits and not (asked or resumed or settings.is_repeatable):
        settings = settings.replace(envs_per_worker=_enough_to_fill_the_wait(settings, task))
    return settings, note


def _processes_pay(settings: Settings, task: Task, room: Room) -> bool:
    """Whether `--backend auto` should take processes: the simulator waits, or cores are spare.

    A repeatable run does so only where its weights would come out the same.
    """
    machine, speed = settings.machine, task.speed
    if settings.task.backend != "auto" or machine.debug or machine.envs_per_worker == 1:
        return False
    spare = usable_cores() >= 2 * machine.all_workers
    if not (speed.waits or (spare and _is_slow(task))):
        return False
    return not settings.is_repeatable or not (room.cause or draws_globally(task))


def _enough_to_fill_the_wait(settings: Settings, task: Task) -> int:
    """The environments that would keep a worker's core busy, within half of the free memory."""
    workers, speed = settings.machine.all_workers, task.speed
    useful = int(speed.seconds / (speed.cpu_seconds + MESSAGE_SECONDS))
    fitting = free_memory() // 2 // (workers + 1) // (max(task.memory_bytes, 0) + PROCESS_BYTES)
    wanted = min(useful, fitting, MOST_ENVS_PER_WORKER, MOST_ENVS // workers)
    return max(wanted, settings.machine.envs_per_worker)
