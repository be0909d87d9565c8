"""What a method in a worker can read of the run, and share with the other workers."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from a3c.devices import to_device
from a3c.experience.task import Task
from a3c.networks.agent import Agent
from a3c.runs.array_files import open_arrays
from a3c.runtime.counters import Count, Counters
from a3c.runtime.job import Job
from a3c.runtime.shared_model import LocalModel


class SharedContext:
    """The WorkerContext of a real run."""

    def __init__(self, job: Job, local: LocalModel, counters: Counters, rank: int) -> None:
        self.job, self.local, self.counters = job, local, counters
        self.rank, self.workers = rank, len(job.placements)
        self.arrays: Mapping[str, np.ndarray] = open_arrays(
            job.folder.replay, job.algorithm().shared_arrays()
        )
        self._moved_at = local.shared_model.target_moved_at.numpy()
        self._claims = local.shared_model.target_claims.numpy()
        self._pulled_at = -1

    def steps(self) -> int:
        return self.counters.total(Count.STEPS)

    def progress(self) -> float:
        return min(self.job.progress(self.steps()), 1.0)

    def time_spent(self) -> float:
        job = self.job
        return (job.seconds() - job.earlier_seconds) / (job.deadline - job.started_at)

    @property
    def acting_envs(self) -> int:
        return self.job.settings.machine.envs_per_worker // self.job.placements[self.rank].groups

    @property
    def task(self) -> Task:
        return self.job.placements[self.rank].task

    def step_seconds(self) -> float:
        if self.job.settings.is_repeatable:
            return 0.0
        own = self.counters.rows[self.rank]
        return int(own[Count.SIMULATOR_MICROSECONDS]) / 1e6 / max(int(own[Count.STEPS]), 1)

    def target[A: Agent](self, agent: A) -> A:
        self._private = self._shared.to(self.local.weights.device, copy=True)
        return self.local.twin(agent, self._private)

    def move_target(self, every: int, rate: float) -> None:
        """Move the shared target if that is due, and refresh this worker's copy of it.

        Moves are counted in whole periods, so that none is missed when others step over its moment.
        A worker writes its claim and then reads the others', so two never make the same move.
        """
        updates, claims = self.counters.total(Count.UPDATES), self._claims
        if updates // every > int(claims.max()) // every:
            own, claims[self.rank] = int(claims[self.rank]), updates
            others = claims.copy()
            others[self.rank] = own
            if (due := updates // every - int(others.max()) // every) > 0:
                self._shared.lerp_(self.local.shared_model.weights, 1 - (1 - rate) ** due)
                self._moved_at[:] = updates
            else:
                claims[self.rank] = own
        if (moved_at := self._moved_at[1]) != self._pulled_at:
            self._private.copy_(to_device(self._shared, self._private.device))
            self._pulled_at = moved_at

    @property
    def _shared(self) -> Tensor:
        assert self.local.shared_model.target is not None, (
            "a method with a target needs has_target = True"
        )
        return self.local.shared_model.target
