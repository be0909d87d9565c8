"""A worker's bookkeeping: its counters, its log and its reports to the main process."""

import statistics
import time
import traceback

import numpy as np

from a3c.errors import RunFailed, one_line
from a3c.experience.actor import Actor
from a3c.experience.rollout import Rollout
from a3c.infos import Info, averaged, prefixed
from a3c.maths.returns import running_sums
from a3c.runs.logs import append_line, format_row, report_interval
from a3c.runtime.counters import Count, Counters
from a3c.runtime.job import Job, Send
from a3c.runtime.update import HogwildUpdate

MAX_DROPPED_IN_A_ROW = 200  # steps of each environment
TRACEBACKS_KEPT = 5


class Reporter:
    """Counts one worker's steps and episodes, and reports them every few seconds."""

    def __init__(self, job: Job, counters: Counters, send: Send, rank: int) -> None:
        self.job, self.counters, self.send, self.rank = job, counters, send, rank
        self.counts, self.log = counters.rows[rank], job.folder.log(f"worker-{rank}")
        self._failures = self._dropped_in_a_row = 0
        self._metrics: dict[str, float] = {}
        self._begin_report()
        self.begin_episodes()

    def begin_episodes(self) -> None:
        """Note that the environments have just been built."""
        self._returns_so_far = np.zeros(self.job.settings.machine.envs_per_worker)
        self.episode_ended = False  # in the last rollout
        self.restart_clock()

    def restart_clock(self) -> None:
        """Leave the time since the last rollout out of the worker's busy time."""
        self._counted_at = time.perf_counter()

    @property
    def unreported_steps(self) -> int:
        return int(self.counts[Count.STEPS]) - self._reported_steps

    def is_due(self) -> bool:
        """Whether to report after this rollout, as is always done after the first."""
        waited = time.perf_counter() - self._reported_at
        return waited >= report_interval(self.job.seconds()) or not self._reported_steps

    def _note_failures(self, rollout: Rollout) -> np.ndarray:  # [T, B] bool
        """Count and log the episodes that an exception cut off, and give the others' endings."""
        completed = rollout.ended.copy()
        for step, env, error in rollout.failures:
            completed[step, env] = False
            self.counts[Count.FAILED_EPISODES] += 1
            self._failures += 1
            if self._failures <= TRACEBACKS_KEPT:
                append_line(self.log, "".join(traceback.format_exception(error)))
            if self._failures == 1:
                text = f"an episode is dropped, as it raised {one_line(error)} (see {self.log})"
                self.send("warning", {"text": text})
        return completed

    def count(self, rollout: Rollout, actors: list[Actor]) -> None:
        """Add a rollout to the counters and the next report. Fails if steps keep being dropped."""
        sums, self._returns_so_far = running_sums(
            rollout.rewards, rollout.ended, self._returns_so_far
        )
        returns = sums[self._note_failures(rollout) if rollout.failures else rollout.ended]
        self.episode_ended = bool(len(returns))
        self._episodes += len(returns)
        self._return_sum += float(returns.sum())
        self._infos += rollout.infos
        steps, used = np.count_nonzero(~rollout.filler), np.count_nonzero(rollout.valid)
        now, counts = time.perf_counter(), self.counts
        counts[Count.STEPS] += steps
        counts[Count.EPISODES] += len(returns)
        counts[Count.DROPPED_STEPS] += steps - used
        for actor in actors:
            counts[Count.SIMULATOR_MICROSECONDS] += round(actor.simulator_seconds * 1e6)
            actor.simulator_seconds = 0.0
        counts[Count.BUSY_MICROSECONDS] += round((now - self._counted_at) * 1e6)
        self._counted_at = now

        self._dropped_in_a_row = (
            0 if used or rollout.failures else self._dropped_in_a_row + len(rollout.valid)
        )
        if self._dropped_in_a_row >= MAX_DROPPED_IN_A_ROW:
            raise RunFailed(
                f"{self.job.placements[self.rank].task.name} gave a NaN, infinite or huge "
                f"observation or reward on each of its last {self._dropped_in_a_row} steps"
            )

    def _begin_report(self) -> None:
        self._episodes, self._return_sum = 0, 0.0
        self._infos: list[Info] = []
        self._reported_at, self._reported_steps = time.perf_counter(), int(self.counts[Count.STEPS])

    def report(self, metrics: dict[str, float], update: HogwildUpdate) -> None:
        steps = self.unreported_steps
        self._metrics |= metrics
        row = {
            "seconds": self.job.seconds(),
            "steps": self.counters.total(Count.STEPS),
            "steps_per_second": steps / (time.perf_counter() - self._reported_at),
            "episodes": self._episodes,
            "mean_return": self._return_sum / self._episodes if self._episodes else None,
            **prefixed(averaged(self._infos)),
            **self._metrics,
            "staleness": statistics.fmean(update.staleness or [0]),
            "gradient_norm": update.gradient_norm,
            "lr": self.job.settings.optimizer.lr * update.lr_factor,
            "skipped_updates": int(self.counts[Count.SKIPPED_UPDATES]),
            "dropped_steps": int(self.counts[Count.DROPPED_STEPS]),
            "failed_episodes": int(self.counts[Count.FAILED_EPISODES]),
        }
        append_line(self.log, format_row(row))
        self.send("training", row | {"env": self.job.placements[self.rank].task.name})
        self._begin_report()
