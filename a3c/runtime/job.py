"""The description of a run that every one of its processes gets."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from a3c.experience.backends import TWINS
from a3c.experience.task import Task
from a3c.learning import Algorithm, build_algorithm
from a3c.runs.folder import RunFolder
from a3c.runs.logs import Row
from a3c.runtime.counters import Count, Counters
from a3c.settings import Settings
from a3c.settings.groups import OptimizerSettings
from a3c.spec import Spec

type Send = Callable[[str, Row], None]  # a kind of message and its content, to the main process

REWOUND_TO = 0.6  # of its schedule, at most, when a run is given more budget
# The final evaluation may take as long as the run did, or this long. Past --max-time it gets less.
FINAL_SECONDS, OVERTIME_SECONDS, OVERTIME_SHARE = 60, 5, 0.1


class Stream(IntEnum):
    """Independent uses of the run's seed."""

    WEIGHTS = 0
    ENVIRONMENTS = 1
    EXPLORATION = 2
    EVALUATION = 3
    CONFIRMATION = 4
    FINAL = 5


def derived_seed(seed: int, stream: Stream, *key: int) -> int:
    """A seed for one use, which is unrelated to the seeds of all others.

    `seed + rank` would repeat environments among workers, since each adds its own index.
    The result fits EnvPool's int32, and lies above the small seeds that people evaluate with.
    """
    state = np.random.SeedSequence(seed, spawn_key=(int(stream), *key)).generate_state(1)
    return 10**8 + int(state[0]) % (2 * 10**9)


@dataclass(frozen=True)
class Placement:
    """One worker's task, back end, device and core."""

    task: Task
    backend: str
    device: str = "cpu"
    core: int | None = None
    groups: int = 1  # of its environments, which take turns at the device

    def backend_for(self, has_attributes: bool) -> str:
        """The back end to use. A native stand-in has no attributes to set."""
        return "gymnasium" if has_attributes and self.backend in TWINS else self.backend


@dataclass(frozen=True)
class Node:
    """This machine's place among those of a run. Node 0 evaluates, and writes the models."""

    index: int = 0
    count: int = 1
    other_workers: int = 0
    other_cores: int = 0


@dataclass(frozen=True)
class Job:
    """A run's model, tasks, workers and folder."""

    spec: Spec
    tasks: tuple[Task, ...]  # to train on: the main one, then --env2
    test_task: Task  # the main one, or --eval-env
    placements: tuple[Placement, ...]
    folder: RunFolder
    cores: int
    started_at: float  # this command's start, on the monotonic clock that all processes share
    earlier_seconds: float = 0.0  # before a resume
    node: Node = Node()
    chosen: tuple[str, ...] = ()  # the settings that the user gave, in any command
    extended_at: float = 0.0  # the part of its present budget that was spent when that was set
    one_environment: bool = False  # whether the worker and the test process must take turns
    note: str = ""  # what the user should know of how the task is run

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @property
    def optimizer(self) -> OptimizerSettings:
        """The optimizer's settings. A GPU holds its worker's moments, which cannot be shared."""
        own = self.settings.optimizer
        return replace(own, shared_optimizer=False) if self.settings.machine.has_gpu else own

    def algorithm(self) -> Algorithm:
        """A new instance of the run's method."""
        return build_algorithm(self.spec)

    @property
    def target(self) -> float | None:
        """The mean return that counts as solved, if there is one."""
        given = self.settings.run.target_return
        return self.test_task.threshold if given is None else given

    @property
    def all_cores(self) -> int:
        return self.cores + self.node.other_cores

    def seconds(self) -> float:
        """The time that the run has taken, including that before a resume."""
        return self.earlier_seconds + time.monotonic() - self.started_at

    @cached_property
    def deadline(self) -> float:
        """When --max-time is up, on the monotonic clock."""
        return self.started_at + (self.settings.run.max_time or math.inf) - self.earlier_seconds

    def final_seconds(self) -> float:
        """The time that the final evaluation may take, from now."""
        now = time.monotonic()
        overtime = max(OVERTIME_SECONDS, OVERTIME_SHARE * (now - self.started_at))
        return min(
            max(FINAL_SECONDS, now - self.started_at), max(self.deadline - now, 0) + overtime
        )

    def progress(self, steps: int) -> float:
        return self.settings.run.progress(steps, self.seconds())

    def schedule(self, counters: Counters) -> float:
        """The position in the learning-rate schedule, from 0 to 1.

        It is rewound for a run that was given more budget, so that the rate is one it can learn at.
        """
        # Until the first update, time goes on starting up.
        seconds = self.seconds() if counters.has_updated else self.earlier_seconds
        progress = self.settings.run.progress(counters.total(Count.STEPS), seconds)
        if not REWOUND_TO < self.extended_at < 1:
            return progress
        return 1 - (1 - REWOUND_TO) * (1 - progress) / (1 - self.extended_at)

    def spent(self, counters: Counters) -> str | None:
        """The name of the budget that has run out, if any. A time limit waits for one update."""
        steps = self.settings.run.total_steps
        if steps and counters.total(Count.STEPS) >= steps:
            return "total_steps"
        return "max_time" if time.monotonic() >= self.deadline and counters.has_updated else None
