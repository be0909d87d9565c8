"""What every process of a run is told."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from a3c.contracts import Algorithm
from a3c.experience.task import Task
from a3c.runs.folder import RunFolder
from a3c.runs.logs import Row
from a3c.settings import Settings

type Send = Callable[[str, Row], None]  # a kind of message and its content, to the main process


class Stream(IntEnum):
    """Independent uses of the run's seed."""

    WEIGHTS = 0
    ENVIRONMENTS = 1
    EXPLORATION = 2
    EVALUATION = 3
    CONFIRMATION = 4


def derived_seed(seed: int, stream: Stream, *key: int) -> int:
    """`seed + rank` would repeat environments among workers, since each adds its own index.

    The result fits EnvPool's int32, and lies above the small seeds that people evaluate with.
    """
    state = np.random.SeedSequence(seed, spawn_key=(int(stream), *key)).generate_state(1)
    return 10**8 + int(state[0]) % (2 * 10**9)


@dataclass(frozen=True)
class Post:
    """Where one worker works."""

    task: Task
    backend: str
    device: str = "cpu"
    core: int | None = None


@dataclass(frozen=True)
class Node:
    """This machine's place among those of a run. Node 0 evaluates, and writes the models."""

    index: int = 0
    count: int = 1
    other_workers: int = 0
    other_cores: int = 0


@dataclass(frozen=True)
class Job:
    algorithm: Algorithm
    tasks: tuple[Task, ...]  # the main one, then --env2
    posts: tuple[Post, ...]
    folder: RunFolder
    cores: int
    started_at: float  # this command's start, on the monotonic clock that all processes share
    earlier_seconds: float = 0.0  # before a resume
    node: Node = Node()
    chosen: tuple[str, ...] = ()  # the settings that the user gave, in any sitting

    @property
    def settings(self) -> Settings:
        return self.algorithm.blueprint.settings

    @property
    def target(self) -> float | None:
        given = self.settings.run.target_return
        return self.tasks[0].threshold if given is None else given

    @property
    def all_cores(self) -> int:
        return self.cores + self.node.other_cores

    def seconds(self) -> float:
        """The age of the run."""
        return self.earlier_seconds + time.monotonic() - self.started_at

    def progress(self, steps: int) -> float:
        """The part of the budget that schedules take as spent. Steps, being repeatable, win."""
        run = self.settings.run
        if run.total_steps:
            return steps / run.total_steps
        assert run.max_time
        return self.seconds() / run.max_time

    def spent(self, steps: int) -> str | None:
        """The name of the budget that has run out, if one has."""
        run = self.settings.run
        if run.total_steps and steps >= run.total_steps:
            return "total_steps"
        return "max_time" if run.max_time and self.seconds() >= run.max_time else None
