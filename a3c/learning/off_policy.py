"""The base classes of methods with a target network, and of those that also have a replay."""

import math
import time
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from a3c.devices import Download, when_on_host
from a3c.errors import UsageError
from a3c.experience.rollout import Rollout
from a3c.experience.task import Task
from a3c.learning.algorithm import Algorithm, Ineffective, Layout, Update
from a3c.learning.hindsight import FUTURES, GOALS_PER_STEP, Goals, Hindsight, check_goals
from a3c.learning.replay import Format, Replay
from a3c.learning.rewards import RewardShaper
from a3c.learning.samplers import Prioritized, Uniform
from a3c.networks import Inputs, Tensors
from a3c.settings import (
    CRITIC_SETTINGS,
    POLICY_SETTINGS,
    Count,
    Few,
    Fraction,
    Positive,
    Settings,
    Share,
    Whole,
    setting,
)
from a3c.spaces.observations import Arrays


class Transitions(NamedTuple):
    """A batch of N transitions. The target of each is `returns + discounts * value(later)`."""

    observations: Tensors  # [N, ...]
    actions: Tensor  # [N, width]
    returns: Tensor  # [N]
    discounts: Tensor  # [N]
    later: Tensors  # [N, ...]
    weights: Tensor  # [K, N]: in the loss of each of an ensemble's K members


class TDLoss(NamedTuple):
    """A batch's loss, and the temporal-difference errors that set its priorities."""

    loss: Tensor
    errors: Tensor  # [K, N], without gradients


class TargetAlgorithm(Algorithm):
    """A method that learns action values against `target`, a lagging copy of its agent."""

    has_target, samples = True, False
    unused: ClassVar[Collection[str]] = ("core", "feedback", *POLICY_SETTINGS, *CRITIC_SETTINGS)
    core, activation, max_grad_norm = "none", "relu", 10.0

    target_every: Count = setting(50, "Updates between moves of the target network.")
    target_rate: Share = setting(1.0, "How far it then moves; 1 copies the weights.")

    def start(self) -> None:
        self.target = self.worker.target(self.agent)
        self.shaper = RewardShaper(self.settings, self.agent.return_statistics)

    def move_target(self) -> None:
        """Move the target network if that is due. Call this after each update."""
        self.worker.move_target(self.target_every, self.target_rate)

    def explore(self, warming_up: bool) -> None:
        """Set how the agent will explore in the next rollout."""


class ReplayAlgorithm(TargetAlgorithm):
    """A method that learns from a replay. A subclass writes `build_agent` and `td_loss`.

    Each worker replays what it has played itself, from its own part of the one replay. Rewards are
    stored in the task's units and scaled as they are drawn, so that old and new ones agree.
    """

    fixed = ("replay_size", "her")
    total_steps, num_steps, envs_per_worker = 300_000, 8, 8
    members, mask_probability = 1, 1.0  # an ensemble declares these as settings

    replay_size: Annotated[Count, Field(le=2 * 10**9)] = setting(
        100_000, "Observations that the replay keeps, for all workers together."
    )
    warm_up: Whole = setting(1000, "Steps of random play before learning begins.")
    batch_size: Annotated[Count, Field(le=65536)] = setting(128, "Transitions in one update.")
    replay_ratio: Annotated[Positive, Field(le=10**4)] = setting(
        8.0, "Transitions that are learned from for each step played."
    )
    max_replay_ratio: Annotated[Positive, Field(le=10**4)] | None = setting(
        None, "Raise that, up to this, until learning takes as long as the simulator does."
    )
    her: bool = setting(False, "Hindsight: replay steps as if what was achieved had been the goal.")
    her_share: Share = setting(0.8, "The share of each batch that gets such a goal.")
    n_step: Few = setting(5, "Rewards that are summed before bootstrapping.")
    recency: Annotated[Positive, Field(ge=1, le=10)] = setting(
        1.0, "Above 1, replay new steps more often: with 3, half come from the newest eighth."
    )
    prioritized: bool = setting(False, "Replay transitions with large errors more often.")
    priority_alpha: Fraction = setting(0.6, "Priorities are errors to this power.")
    initial_beta: Fraction = setting(0.4, "How much of their bias the loss undoes at first.")
    final_beta: Fraction = setting(1.0, "How much it undoes at the budget's end.")

    _updates_owed: float
    _replayed: int
    _replay_seconds: float

    def td_loss(self, batch: Transitions) -> TDLoss:
        """The loss on a batch from the replay."""
        raise NotImplementedError

    def learn(self, rollout: Rollout, update: Update) -> None:
        steps = np.count_nonzero(rollout.valid)
        if not self.warming_up:
            self._updates_owed += self._ratio() * steps / self.batch_size
        if self.worker.time_spent() >= 1:  # the run ends as soon as it has made an update
            self._updates_owed = 1
        storing = self._store(rollout)
        if self._updates_owed >= 1 and not self._played:  # there is nothing else to draw
            storing.wait()
        self._played += steps
        spent = self.worker.progress()
        beta = self.initial_beta * (1 - spent) + self.final_beta * spent
        began = time.perf_counter()
        for _ in range(updates := math.floor(self._updates_owed)):
            self.replay_once(beta, rollout, update)
            self.move_target()
        self._replayed += updates * self.batch_size
        self._replay_seconds += time.perf_counter() - began
        self._updates_owed -= updates
        self.explore(self.warming_up)

    def _ratio(self) -> float:
        """The replay ratio, raised for a slow simulator unless the run must be repeatable."""
        if not self.max_replay_ratio or not self._replayed:
            return self.replay_ratio
        even = self.worker.step_seconds() * self._replayed / self._replay_seconds
        self.log(replay_ratio=(ratio := max(min(even, self.max_replay_ratio), self.replay_ratio)))
        return ratio

    def replay_once(self, beta: float, like: Rollout, update: Update) -> None:
        """Draw a batch, learn from it, and revise its priorities."""
        rows, weights = self.sampler.draw(self.batch_size, beta)
        loss, errors = self.td_loss(self.batch(rows, weights, self.n_step, like))
        if self.prioritized:
            when_on_host(errors.abs().mean(0), partial(self.sampler.revise, rows))
        update(loss)

    def batch(
        self, rows: np.ndarray, weights: np.ndarray, steps: int, like: Rollout
    ) -> Transitions:
        """These rows of the replay as transitions of up to `steps` steps, on `like`'s device."""
        found = self.replay.gather(rows, steps, self.discount, self.shaper.limit)
        if self.hindsight:
            found = self.hindsight.relabel(rows, found)
        observations, later = (
            {name: like.tensor(values) for name, values in arrays.items()}
            for arrays in (found.observations, found.later)
        )
        returns = found.returns * (self.settings.learning.reward_scale / self.shaper.spread)
        columns = found.actions, returns, found.discounts, found.members.T * weights
        actions, scaled, discounts, shares = map(like.tensor, columns)
        return Transitions(observations, actions, scaled, discounts, later, shares)

    def start(self) -> None:
        super().start()
        worker = self.worker
        own = slice(*(self.replay_size * (worker.rank + n) // worker.workers for n in (0, 1)))
        self.replay = Replay(worker.arrays, self.replay_format(), own)
        self.random = np.random.default_rng(torch.initial_seed())
        priorities = worker.arrays["priority"][own]
        self.sampler = (
            Prioritized(priorities, self.random, self.priority_alpha)
            if self.prioritized
            else Uniform(priorities, self.random, self.recency)
        )
        wrapped = self.replay.written > len(priorities)
        self._played = self.replay.written if wrapped else np.count_nonzero(priorities)
        self._updates_owed = self._replay_seconds = 0.0
        self._replayed = 0
        self.hindsight = None
        if self.her:
            goals = Goals(worker.task, self.agent, self.shaper)
            self.hindsight = Hindsight(self.replay, goals, self.her_share, self.random)
        self.explore(self.warming_up)

    @property
    def warming_up(self) -> bool:
        """Whether play is still random. That takes half of a time limit at most."""
        short = self._played < self.warm_up / self.worker.workers
        return bool(short and self.worker.time_spent() < 0.5)

    def replay_format(self) -> Format:
        """What a row of the replay holds."""
        return Format(Inputs.of(self.spec), self.spec.spaces, self.members)

    def shared_arrays(self) -> Layout:
        form, machine = self.replay_format(), self.settings.machine
        rollout = (self.settings.learning.num_steps + 1) * machine.envs_per_worker * form.depth
        if self.replay_size < (least := 2 * machine.all_workers * rollout):
            raise UsageError(f"--replay-size should hold two rollouts of each worker: {least:,}")
        links: Layout = {FUTURES: ((self.replay_size, GOALS_PER_STEP), "int64")} if self.her else {}
        return form.layout(self.replay_size) | links

    def decisions(self, samples: Arrays) -> Arrays:  # [T, B, ...] each
        """Each step's "action", and the "members" that are to learn from it."""
        (actions,) = samples.values()
        draws = self.random.random((*actions.shape[:2], self.members))
        return {"action": actions, "members": draws < self.mask_probability}

    def admit(self, gone: np.ndarray, new: np.ndarray) -> None:
        """Tell the sampler which rows were overwritten, and which have become transitions."""
        self.sampler.replace(gone, new)

    def _store(self, rollout: Rollout) -> Download:
        """Send the rollout to the replay. From a GPU, it gets there with the next update."""
        rewards, terminated = self.shaper.bounded(rollout), self.shaper.terminated(rollout)
        samples = Download(rollout.samples)

        def add(observations: Arrays) -> None:
            steps = self.decisions(samples.wait()) | {"reward": rewards, "terminated": terminated}
            gone, new = self.replay.add(observations, steps, rollout.valid, rollout.start)
            self.admit(gone, new)
            if self.hindsight:
                self.hindsight.add(rollout, gone)

        return Download(rollout.observations, add)

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterator[str]:
        yield from super().conflicts(settings)
        tuned = settings.changed("priority_alpha", "initial_beta", "final_beta")
        if tuned and not settings["prioritized"]:
            yield "--priority-alpha and the betas need --prioritized"
        if not settings["her"] and settings.changed("her_share"):
            yield "--her-share needs --her"
        if settings["her"] and (
            settings["n_step"] > 1 or (settings.network.stack_frames or 1) > 1 or settings.run.basis
        ):
            yield "--her takes single steps and frames: no --n-step, --stack-frames or --basis"

    @classmethod
    def dependent_defaults(cls, settings: Settings) -> dict[str, Any]:
        # The spread of real returns says nothing about those for other goals.
        defaults = {"n_step": 1, "normalize_rewards": False} if settings["her"] else {}
        ratio = settings["replay_ratio"]  # one that the user picks is kept to
        return defaults | (
            {"max_replay_ratio": ratio}
            if settings["max_replay_ratio"] and settings.changed("replay_ratio")
            else {}
        )

    def ineffective(self) -> Ineffective:
        yield from super().ineffective()
        if self.prioritized:
            yield ["recency"], "--prioritized has its own way of drawing"

    def check(self, task: Task) -> None:
        if self.her:
            check_goals(task)

    def warnings(self) -> Iterator[str]:
        if self.warm_up >= (self.settings.run.total_steps or math.inf):
            yield "--warm-up takes up all of --total-steps, so nothing will be learned"
