"""The base class of learning methods, and what a worker gives one."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from a3c import catalog
from a3c.errors import UsageError
from a3c.experience.rollout import Rollout
from a3c.experience.task import Task
from a3c.networks import Agent
from a3c.runs.array_files import Layout
from a3c.settings import Plugin
from a3c.spaces import ActionCodec, Spaces
from a3c.spec import Spec

__all__ = ["Algorithm", "Ineffective", "Layout", "Update", "WorkerContext", "build_algorithm"]

type Ineffective = Iterator[tuple[Collection[str], str]]  # settings, and why they do nothing

LOGGED_VALUES = 16  # of one metric, at most, that a report averages


class Update(Protocol):
    """The function that `learn` calls with each loss."""

    def __call__(self, loss: Tensor) -> None:
        """Differentiate `loss`, apply it to the shared model and refresh the local copy."""


class WorkerContext(Protocol):
    """A worker's rank, the run's progress, and what workers share beside the weights."""

    rank: int
    workers: int
    arrays: Mapping[str, np.ndarray]  # those of `Algorithm.shared_arrays`

    @property
    def acting_envs(self) -> int:
        """The environments that its agent acts for at a time: on a GPU, that may be half."""

    @property
    def task(self) -> Task:
        """The task that it plays."""

    def steps(self) -> int:
        """The steps that all the workers together have taken."""

    def progress(self) -> float:
        """The part of the budget that is spent."""

    def time_spent(self) -> float:
        """The part of the time limit that is spent, or 0 if there is none."""

    def step_seconds(self) -> float:
        """The time that this worker's simulator takes for a step, or 0 in a repeatable run."""

    def target[A: Agent](self, agent: A) -> A:
        """A copy of `agent` that has the shared target network's weights."""

    def move_target(self, every: int, rate: float) -> None:
        """Once in `every` updates of the run, move the target `rate` of the way to the weights."""


class Algorithm(Plugin):
    """A learning method: its settings, its agent, and how it turns a rollout into losses.

    Write `build_agent` and `learn`. Every process builds an instance. In a worker, `agent` is the
    local copy of the shared model and `worker` is its WorkerContext, from `start` onwards.
    """

    sets_defaults = True
    total_steps = 2_000_000

    synchronous: ClassVar[bool] = False  # whether it runs on one worker only
    has_target: ClassVar[bool] = False  # whether it needs `worker.target`
    takes_parts: ClassVar[bool] = False  # whether --aux applies
    samples: ClassVar[bool] = True  # whether its exploring is a policy worth evaluating
    interchangeable: ClassVar[bool] = False  # whether other such methods can --load its weights
    needs: ClassVar[str] = ""  # the actions that `fits` accepts, in words
    learns_values = True  # whether `Policy.value` means anything

    agent: Any
    worker: WorkerContext

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec.settings.everything())
        self.spec, self.settings, self.discount = spec, spec.settings, spec.settings.discount
        self._logged: dict[str, deque[Tensor | float]] = defaultdict(
            partial(deque, maxlen=LOGGED_VALUES)
        )

    def build_agent(self) -> Agent:
        """A new agent with random weights."""
        raise NotImplementedError

    def start(self) -> None:
        """Set up what learning needs. Called once in each worker."""

    def learn(self, rollout: Rollout, update: Update) -> None:
        """Learn from a rollout, by calling `update` with each of any number of losses.

        Until the first call, `agent` has the weights that collected the rollout.
        """
        raise NotImplementedError

    def log(self, **metrics: Tensor | float) -> None:
        """Add values to the worker's log, which reports the mean of each."""
        for name, value in metrics.items():
            self._logged[name].append(value.detach() if isinstance(value, Tensor) else value)

    # The rest is optional.

    @classmethod
    def fits(cls, actions: ActionCodec) -> bool:
        """Whether it can play these actions."""
        return True

    @classmethod
    def task_defaults(cls, spaces: Spaces, given: Collection[str]) -> dict[str, Any]:
        """Defaults that follow from the spaces, for a new model with no preset.

        `given` names the user's own settings, which override them.
        """
        return {}

    @classmethod
    def create(cls, spec: Spec) -> Algorithm:
        """An instance for this spec. Override it to pick a variant."""
        return cls(spec)

    def shared_arrays(self) -> Layout:
        """Shapes and types of arrays that all workers map and a resume keeps, such as a replay."""
        return {}

    def check(self, task: Task) -> None:
        """Raise UsageError before training if it cannot learn this task."""

    def warnings(self) -> Iterator[str]:
        """What the user should be told as the run starts."""
        yield from ()

    def ineffective(self) -> Ineffective:
        """Settings that would have no effect, which a user is not allowed to change."""
        yield from ()

    def diagnostics(self, rollout: Rollout) -> AbstractContextManager[None]:
        """A context round `learn` that logs costly metrics. It is entered once for each report."""
        return nullcontext()

    def attach(self, agent: Agent, worker: WorkerContext) -> Algorithm:
        """Bind the method to a worker and its agent, and return the object that will learn."""
        self.agent, self.worker = agent, worker
        self.start()
        return self

    def take_metrics(self) -> dict[str, float]:
        """The mean of each metric that was logged since the last call."""
        means = {
            name: torch.cat([torch.as_tensor(v).float().flatten() for v in values]).mean().item()
            for name, values in self._logged.items()
        }
        self._logged.clear()
        return means


def build_algorithm(spec: Spec) -> Algorithm:
    """The method that a spec names, inside a choice network if it has bases."""
    if spec.bases:
        return catalog.load(catalog.CHOICE)(spec)
    settings, actions = spec.settings, spec.spaces.actions
    if not settings.method.fits(actions):
        fitting = [name for name in catalog.METHODS if catalog.method(name).fits(actions)]
        whose = "chooser's" if settings.run.basis else "task's"
        raise UsageError(
            f"--algo {settings.algo} needs {settings.method.needs or 'other actions'}, and this "
            f"{whose} actions are {spec.spaces.action_space!s:.200}; use {', '.join(fitting)}"
        )
    return settings.method.create(spec)
