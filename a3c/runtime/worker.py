"""A worker: collects a rollout, lets the method learn from it, and reports."""

import contextlib
import math
import time
from typing import Any

import torch

from a3c.devices import finish_downloads
from a3c.errors import RunFailed
from a3c.experience.actor import Actor
from a3c.experience.backends import BACKENDS, TWINS
from a3c.experience.collecting import collect
from a3c.experience.vector_env import HasAttributes
from a3c.isolation import seed_globals, users_code
from a3c.networks.agent import Agent
from a3c.runs.env_attributes import newest_serial, read_attributes
from a3c.runs.logs import append_line, format_row
from a3c.runtime.context import SharedContext
from a3c.runtime.counters import MAIN, TESTER, Count, Counters, Phase
from a3c.runtime.job import Job, Send, Stream, derived_seed
from a3c.runtime.machine import wants_bfloat16
from a3c.runtime.reporter import Reporter
from a3c.runtime.shared_model import LocalModel, SharedModel
from a3c.runtime.update import HogwildUpdate

EARLY_ROLLOUTS = 8  # the running statistics still change fast in these, so each one pools them


class Worker:
    """Steps a batch of environments with a local copy of the model, and updates the shared one.

    `rank` is its row in the counters, and `send` takes messages to the main process.
    """

    def __init__(
        self, job: Job, shared_model: SharedModel, counters: Counters, send: Send, rank: int
    ) -> None:
        self.job, self.counters, self.send, self.rank = job, counters, send, rank
        self.counts = counters.rows[rank]
        settings, placement, algorithm = job.settings, job.placements[rank], job.algorithm()
        self.local = LocalModel(algorithm.build_agent(), shared_model, placement.device)
        bfloat16 = wants_bfloat16(
            settings.machine.precision, len(shared_model.weights), placement.device
        )
        for part in self.local.agent.modules():
            if isinstance(part, Agent):
                part.learns_in_bfloat16 = bfloat16
        lock = job.folder.update_lock
        self.update = HogwildUpdate(self.local, settings.optimizer, counters, rank, lock, job.node)

        # A worker that starts again, after a fault or a resume, must not replay its episodes.
        seed_key = [rank, counters.total(Count.RESTARTS), int(counters.rows[MAIN, Count.STEPS])]
        seed_key += [job.node.index] if job.node.index else []
        self._seed_key = seed_key
        torch.manual_seed(seed := derived_seed(settings.run.seed, Stream.EXPLORATION, *seed_key))
        seed_globals(seed)
        self.context = SharedContext(job, self.local, counters, rank)
        self.algorithm = algorithm.attach(self.local.agent, self.context)
        self.reporter = Reporter(job, counters, send, rank)
        self.actors: list[Actor] = []  # none while the test process has the only environment
        self._attributes_serial = 0  # of the last `set_env_attr` call that was applied
        place = {
            "env": placement.task.name,
            "backend": placement.backend,
            "device": placement.device,
        }
        append_line(self.reporter.log, "started  " + format_row(place | {"seed": self._seed()}))
        self._open_envs()

        self._rollouts = 0

    def work(self) -> bool:
        """Collect one rollout and learn from it. Returns False once the run is over."""
        if self.counters.phase != Phase.TRAINING or self.job.spent(self.counters):
            return False
        self._sync_attributes()
        if self.job.one_environment:
            self._take_turns()
        if not self.actors or self._tester_needs_this_core():
            time.sleep(0.02)
            self.update.pull()
            self.reporter.restart_clock()
            return True
        if not math.isfinite(self.local.shared_model.weights.sum()):
            raise RunFailed("the shared weights are not finite")

        self.update.progress = self.job.schedule(self.counters)
        rollout = collect(self.actors, self.job.settings.learning.num_steps, self._must_stop)
        reporting = self.reporter.is_due()
        if rollout.valid.any():
            self.local.agent.learning_agent().observe(rollout.observations, rollout.valid)
            with self.algorithm.diagnostics(rollout) if reporting else contextlib.nullcontext():
                self.algorithm.learn(rollout, self.update)
            self._share_statistics()
        self.reporter.count(rollout, self.actors)
        if reporting:
            self.update.save_moments()
            self.reporter.report(self.algorithm.take_metrics(), self.update)
        return True

    def _share_statistics(self) -> None:
        """Add to the shared running statistics, and take in what other workers have added."""
        self.local.push_statistics(self.rank)
        # Pooling reads every worker's row, so with many workers each does it less often.
        self._rollouts, every = self._rollouts + 1, 1 + len(self.job.placements) // 4
        if self._rollouts < EARLY_ROLLOUTS or not self._rollouts % every:
            self.local.pull_statistics()

    def _sync_attributes(self) -> None:
        """Pass on what `set_env_attr` has set since the last rollout."""
        if (
            not self.actors
            or self.counters.rows.item(MAIN, Count.ATTRIBUTES) <= self._attributes_serial
        ):
            return
        if self._backend not in TWINS and isinstance(self.actors[0].envs, HasAttributes):
            self._set_attributes([actor.envs for actor in self.actors])
        else:
            append_line(
                self.reporter.log, "moving to the gymnasium back end, whose tasks have attributes"
            )
            self._close_envs()
            self._open_envs()

    def _set_attributes(self, groups: list[Any]) -> None:
        attributes, known = read_attributes(self.job.folder), self._attributes_serial
        with users_code():
            values = {
                name: each.value() for name, each in attributes.items() if each.serial > known
            }
        for name in sorted({name for envs in groups for name in envs.set_attributes(values)}):
            text = f"set_env_attr: the environment had no attribute {name!r}, so it may not read it"
            self.send("warning", {"text": text})
        self._attributes_serial = newest_serial(attributes)

    def close(self) -> None:
        finish_downloads()
        self.update.save_moments()
        if self.reporter.unreported_steps:
            self.reporter.report(self.algorithm.take_metrics(), self.update)
        self._close_envs()

    def _must_stop(self) -> bool:
        """Whether to cut the rollout short as the run is over. It is still learned from."""
        return (
            time.monotonic() >= self.job.deadline or self.counters.rows.item(MAIN, Count.PHASE) > 0
        )

    def _take_turns(self) -> None:
        """Close the only environment between episodes if the tester wants it, or reopen it."""
        if not self.actors:
            self._open_envs()
        elif self.counters.rows[TESTER, Count.WANTS_ENVIRONMENT] and self.reporter.episode_ended:
            self._close_envs()

    def _tester_needs_this_core(self) -> bool:
        """Whether to pause for a confirmation: every core is busy, and the run is probably over."""
        last = self.rank + self.job.node.other_workers == self.job.all_cores - 1
        return last and bool(self.counters.rows[TESTER, Count.CONFIRMING])

    def _seed(self) -> int:
        return derived_seed(self.job.settings.run.seed, Stream.ENVIRONMENTS, *self._seed_key)

    def _open_envs(self) -> None:
        """Build the environments and their actors, unless the test process wants the only one."""
        # Set before the check, so that the worker and the test process never both go ahead.
        self.counts[Count.HOLDS_ENVIRONMENT] = 1
        if self.counters.rows[TESTER, Count.WANTS_ENVIRONMENT]:
            self.counts[Count.HOLDS_ENVIRONMENT] = 0
            return
        placement, size = self.job.placements[self.rank], self.context.acting_envs
        has_attributes, self._attributes_serial = self.counters.rows[MAIN, Count.ATTRIBUTES], 0
        self._backend = placement.backend_for(bool(has_attributes))
        task, heartbeat = placement.task, self.counters.heartbeat(self.rank)
        seeds = (self._seed() + size * group for group in range(placement.groups))
        groups = [BACKENDS[self._backend](task, size, seed, heartbeat) for seed in seeds]
        if has_attributes and isinstance(groups[0], HasAttributes):
            self._set_attributes(groups)
        with torch.inference_mode():
            self.actors = [
                Actor(envs, task.spaces, self.local.agent, explore=True) for envs in groups
            ]
        self.reporter.begin_episodes()

    def _close_envs(self) -> None:
        for actor in self.actors:
            actor.envs.close()
        self.actors, self.counts[Count.HOLDS_ENVIRONMENT] = [], 0
        self._seed_key[2] = self.counters.total(Count.STEPS)  # so that the next ones get new seeds
