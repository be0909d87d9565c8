"""`--algo auto`: picking a method from a task's spaces and its simulator's speed."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from a3c import catalog
from a3c.errors import UsageError
from a3c.experience.registry import preset_id
from a3c.experience.task import Task
from a3c.learning.hindsight import check_goals
from a3c.runtime.machine import usable_cores
from a3c.settings import Settings
from a3c.settings.resolve import resolve

SLOW_SECONDS = 0.002  # for a step; from here on, a replay's updates cost no more than the steps


class Pick(NamedTuple):
    """A method's flags, and the reason for them."""

    options: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        return f"{self.options['algo']}{' with --her' * ('her' in self.options)}, as {self.reason}"


def picked(given: Mapping[str, Any], task: Task) -> tuple[Settings, Pick]:
    """The settings of the best method for the task that takes all of the user's own."""
    refusals = []
    for pick in ranked(task, timed=not _must_repeat(given)):
        if "her" in pick.options and given.get("her") is False:
            continue
        try:
            return resolve({**given, **pick.options}, None, preset_id), pick
        except UsageError as error:
            refusals.append(error)
    raise refusals[0]


def ranked(task: Task, timed: bool = True) -> Iterator[Pick]:
    """The methods that fit a task, best first. Unless `timed`, its speed plays no part."""
    fitting = [n for n in catalog.FRUGAL_METHODS if catalog.method(n).fits(task.spaces.actions)]
    frugal = {"algo": fitting[0]}
    if catalog.method(fitting[0]).has_target and _has_goals(task):
        yield Pick(frugal | {"her": True}, "the task has goals")
    if timed and task.speed.seconds > SLOW_SECONDS:
        yield Pick(frugal, f"a step takes {1000 * task.speed.seconds:.3g} ms")
    quick = "steps are cheap" if timed else "a repeatable run takes no account of speed"
    yield Pick({"algo": catalog.DEFAULT_METHOD}, quick)
    yield from (Pick({"algo": name}, "it takes the settings that were given") for name in fitting)


def _has_goals(task: Task) -> bool:
    with contextlib.suppress(Exception):
        check_goals(task)
        return True
    return False


def _must_repeat(given: Mapping[str, Any]) -> bool:
    """Whether the run will be repeatable. Every method has a step budget unless a time is given."""
    names = {"total_steps", "max_time", "workers", "debug"} & given.keys()
    settings = Settings.from_values({name: given[name] for name in names})
    steps = settings.run.total_steps if "total_steps" in names or "max_time" not in names else None
    workers = settings.machine.workers or usable_cores()
    return settings.replace(workers=workers, total_steps=steps).is_repeatable
