"""A worker: gathers a rollout, lets the method learn from it, and reports."""

import math
import time

import numpy as np
import torch
from torch import Tensor

from a3c.errors import RunFailed
from a3c.experience.actor import Actor
from a3c.experience.backends import BACKENDS
from a3c.experience.rollout import Rollout, collect
from a3c.maths.returns import running_sums
from a3c.networks.agent import Agent
from a3c.runs.logs import append_line, format_row, report_interval
from a3c.runtime.board import MAIN, TESTER, Board, Count, Phase
from a3c.runtime.job import Job, Send, Stream, derived_seed
from a3c.runtime.machine import wants_bfloat16
from a3c.runtime.seat import WorkerSeat
from a3c.runtime.store import Replica, Store
from a3c.runtime.update import HogwildUpdate

MAX_DROPPED_IN_A_ROW = 200  # steps of each environment


class Worker:
    def __init__(self, job: Job, store: Store, board: Board, send: Send, rank: int) -> None:
        self.job, self.board, self.send, self.rank = job, board, send, rank
        self.counts = board.rows[rank]
        settings, post = job.settings, job.posts[rank]
        self.replica = Replica(job.algorithm.agent(), store, post.device)
        coarse = wants_bfloat16(settings.machine.precision, len(store.weights), post.device)
        for part in self.replica.agent.modules():
            if isinstance(part, Agent):
                part.learns_in_bfloat16 = coarse
        lock = job.folder.update_lock
        self.update = HogwildUpdate(self.replica, settings.optimizer, board, rank, lock, job.node)

        # A worker that starts again, after a fault or a resume, must not replay its episodes.
        life = [rank, board.total(Count.RESTARTS), int(board.rows[MAIN, Count.STEPS])]
        life += [job.node.index] if job.node.index else []
        seed = derived_seed(settings.run.seed, Stream.ENVIRONMENTS, *life)
        torch.manual_seed(derived_seed(settings.run.seed, Stream.EXPLORATION, *life))
        seat = WorkerSeat(job, self.replica, board, rank)
        self.learner = job.algorithm.learner(self.replica.agent, seat)
        self.log = job.folder.log(f"worker-{rank}")
        place = {"env": post.task.name, "backend": post.backend, "device": post.device}
        append_line(self.log, "started  " + format_row(place | {"seed": seed}))
        size = settings.machine.envs_per_worker
        self.batch = BACKENDS[post.backend](post.task, size, seed, board.pulse(rank))
        with torch.inference_mode():
            self.actor = Actor(self.batch, post.task.spaces, self.replica.agent, explore=True)

        self._returns_so_far = np.zeros(size)
        self._dropped_in_a_row = 0
        self._figures: dict[str, Tensor] = {}
        self._begin_report()
        self._counted_at = time.perf_counter()

    def work(self) -> bool:
        """Learn from one rollout. False once the run is over."""
        steps = self.board.total(Count.STEPS)
        if self.board.phase != Phase.TRAINING or self.job.spent(steps):
            return False
        last = self.rank + self.job.node.other_workers == self.job.all_cores - 1
        if last and self.board.rows[TESTER, Count.CONFIRMING]:
            # Every core is busy and the run is probably over: lend this one to the confirmation.
            time.sleep(0.02)
            self.replica.pull()
            self._counted_at = time.perf_counter()
            return True
        if not math.isfinite(self.replica.weights.sum()):
            raise RunFailed("the shared weights are not finite")
        rollout = collect(self.actor, self.job.settings.method.num_steps)
        if rollout.valid.any():
            self.update.progress = self.job.progress(steps)
            self._figures = self.learner.learn(rollout, self.update)
            self.replica.push_statistics(self.rank)
            self.replica.pull_statistics()
        self._count(rollout)
        waited = time.perf_counter() - self._reported_at
        if waited >= report_interval(self.job.seconds()) or not self._reported_steps:
            self._report()
        return True

    def close(self) -> None:
        if self.counts[Count.STEPS] > self._reported_steps:
            self._report()
        self.batch.close()

    def _count(self, rollout: Rollout) -> None:
        sums, self._returns_so_far = running_sums(
            rollout.rewards, rollout.ended, self._returns_so_far
        )
        returns = sums[rollout.ended]
        self._episodes += len(returns)
        self._return_sum += float(returns.sum())
        steps, used = np.count_nonzero(~rollout.filler), np.count_nonzero(rollout.valid)
        now, counts = time.perf_counter(), self.counts
        counts[Count.STEPS] += steps
        counts[Count.EPISODES] += len(returns)
        counts[Count.DROPPED_STEPS] += steps - used
        counts[Count.SIMULATOR_MICROSECONDS] += round(self.actor.simulator_seconds * 1e6)
        counts[Count.BUSY_MICROSECONDS] += round((now - self._counted_at) * 1e6)
        self._counted_at, self.actor.simulator_seconds = now, 0.0

        self._dropped_in_a_row = 0 if used else self._dropped_in_a_row + len(rollout.valid)
        if self._dropped_in_a_row >= MAX_DROPPED_IN_A_ROW:
            raise RunFailed(
                f"{self.job.posts[self.rank].task.name} gave a NaN, infinite or huge observation "
                f"or reward on each of its last {self._dropped_in_a_row} steps"
            )

    def _begin_report(self) -> None:
        self._episodes, self._return_sum = 0, 0.0
        self._reported_at, self._reported_steps = time.perf_counter(), int(self.counts[Count.STEPS])

    def _report(self) -> None:
        steps = int(self.counts[Count.STEPS]) - self._reported_steps
        row = {
            "seconds": self.job.seconds(),
            "steps": self.board.total(Count.STEPS),
            "steps_per_second": steps / (time.perf_counter() - self._reported_at),
            "episodes": self._episodes,
            "mean_return": self._return_sum / self._episodes if self._episodes else None,
            **{name: values.mean().item() for name, values in self._figures.items()},
            "gradient_norm": self.update.gradient_norm,
            "lr": self.job.settings.optimizer.lr * self.update.lr_factor,
            "skipped_updates": int(self.counts[Count.SKIPPED_UPDATES]),
            "dropped_steps": int(self.counts[Count.DROPPED_STEPS]),
        }
        append_line(self.log, format_row(row))
        self.send("training", row | {"env": self.job.posts[self.rank].task.name})
        self._begin_report()
