"""`--algo auto`: picking a method from a task's spaces and its simulator's speed."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from a3c import catalog
from a3c.api.simulators import room_for
from a3c.errors import UsageError
from a3c.experience.registry import preset_id
from a3c.experience.task import Task
from a3c.learning.hindsight import check_goals
from a3c.runtime.machine import usable_cores
from a3c.settings import Settings
from a3c.settings.resolve import resolve

SLOW_SECONDS = 0.002  # for a step; from here on, a replay's updates cost no more than the steps
MOST_REPLAYS = 256.0  # of each step, for a slow simulator


class Pick(NamedTuple):
    """A method's flags, and the reason for them."""

    options: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        return f"{self.options['algo']}{' with --her' * ('her' in self.options)}, as {self.reason}"


def picked(given: Mapping[str, Any], task: Task) -> tuple[Settings, Pick]:
    """The settings of the best method for the task that takes all of the user's own."""
    refusals: list[UsageError] = []
    for pick in _ranked(given, task):
        try:
            settings = resolve(
                {**pick.options, **given, "algo": pick.options["algo"]}, None, preset_id
            )
        except UsageError as error:
            refusals.append(error)
            continue
        if "her" in pick.options and not settings["her"]:
            continue
        reason = f"for the first choice, {refusals[0]}" if refusals else pick.reason
        return settings, Pick(pick.options, reason)
    raise refusals[0]


def _ranked(given: Mapping[str, Any], task: Task) -> Iterator[Pick]:
    """The methods that fit a task, best first."""
    fitting = [n for n in catalog.FRUGAL_METHODS if catalog.method(n).fits(task.spaces.actions)]
    frugal: dict[str, Any] = {"algo": fitting[0]}
    replays = catalog.method(fitting[0]).has_target
    seconds = task.speed.seconds / (task.fixed_envs or 1)
    slow = seconds > SLOW_SECONDS
    repeats = slow and _must_repeat(given, task)
    if slow and replays and not repeats and "replay_ratio" not in given:
        frugal["max_replay_ratio"] = MOST_REPLAYS
    if replays and _has_goals(task):
        yield Pick(frugal | {"her": True}, "the task has goals")
    if slow and not repeats:
        yield Pick(frugal, f"a step takes {1000 * seconds:.3g} ms")
    quick = "a repeatable run takes no account of speed" if repeats else "steps are cheap"
    yield from (Pick({"algo": name}, quick) for name in (catalog.DEFAULT_METHOD, *fitting))


def _has_goals(task: Task) -> bool:
    with contextlib.suppress(Exception):
        check_goals(task)
        return True
    return False


def _must_repeat(given: Mapping[str, Any], task: Task) -> bool:
    """Whether the run will be repeatable. Every method has a step budget unless a time is given."""
    names = {"total_steps", "max_time", "workers", "debug", "backend"} & given.keys()
    if ("max_time" in names and "total_steps" not in names) or given.get("env2"):
        return False
    settings = Settings.from_values({name: given[name] for name in names})
    if not settings.machine.workers:  # this plays the task, to see whether instances can coexist
        settings = room_for(settings, given, [task]).settings
    return settings.replace(workers=settings.machine.workers or usable_cores()).is_repeatable
