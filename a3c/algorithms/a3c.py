"""Asynchronous advantage actor-critic (Mnih et al., arXiv 1602.01783).

Unlike the paper's, a worker steps a batch of environments, and advantages are GAE's.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from a3c.algorithms.rewards import RewardShaper
from a3c.blueprint import Blueprint
from a3c.contracts import Seat, Update
from a3c.experience.rollout import Rollout
from a3c.maths.losses import centred, masked_mean
from a3c.maths.returns import generalized_advantages
from a3c.networks.actor_critic import ActorCritic
from a3c.networks.agent import Agent
from a3c.networks.distributions import Assessment
from a3c.runs.array_files import Layout
from a3c.settings.methods.actor_critic import A3CSettings

DISCRETE_ENTROPY = 0.01
RECENT_ROLLOUTS = 64


class Targets(NamedTuple):
    advantages: Tensor  # [T, B]
    returns: Tensor  # [T, B]


class A3CLearner:
    def __init__(self, agent: Agent, blueprint: Blueprint) -> None:
        settings = blueprint.settings.method
        assert isinstance(agent, ActorCritic) and isinstance(settings, A3CSettings)
        self.agent, self.settings = agent, settings
        self.shaped = RewardShaper(blueprint.settings, agent.return_statistics)
        usual = DISCRETE_ENTROPY if blueprint.spaces.actions.sizes else 0.0
        self.entropy_weight = usual if settings.entropy is None else settings.entropy
        self._variances: deque[float] = deque(maxlen=RECENT_ROLLOUTS)

    def learn(self, rollout: Rollout, update: Update) -> dict[str, Tensor]:
        policy, values = self.assess(rollout)
        advantages, returns = self.targets(rollout, values.detach())
        objective = policy.log_probability * advantages.flatten()
        return self.descend(objective, policy, values, returns, rollout, update)

    def assess(self, rollout: Rollout) -> tuple[Assessment, Tensor]:
        """The policy's view of the samples, [T B], and the values, [T+1, B]."""
        parameters, values = self.agent.unroll(rollout.percepts, rollout.unrolling_memory())
        acted = {name: rows[: rollout.valid.size] for name, rows in parameters.items()}
        samples = {name: tensor.flatten(0, 1) for name, tensor in rollout.samples.items()}
        return self.agent.head.assess(acted, samples), values

    def targets(self, rollout: Rollout, values: Tensor) -> Targets:
        """Call this once for each rollout, since it adds the rollout to the statistics."""
        settings = self.settings
        self.agent.observe(rollout.percepts, rollout.valid)
        arrays = self.shaped(rollout), self.shaped.terminated(rollout), rollout.valid
        rewards, terminated, valid = map(rollout.tensor, arrays)
        if settings.caution or settings.thrift:
            # Large fixed costs teach an agent to stand still. These grow with its skill.
            costs = settings.caution * terminated
            if "continuous" in rollout.actions:
                effort = rollout.actions["continuous"].abs().clamp(max=1).mean(-1)
                costs = costs + settings.thrift * effort
            rewards = rewards - costs * values.mean().clamp(min=0)
        advantages = generalized_advantages(
            rewards, values, terminated, valid, self.shaped.discount, settings.tau
        )
        returns = advantages + values[:-1]
        if settings.normalize_advantages:
            advantages = self.standardized(advantages, valid)
        return Targets(advantages, returns)

    def standardized(self, advantages: Tensor, valid: Tensor) -> Tensor:
        """Centred, and divided by the geometric mean of their own spread and the recent one.

        Their own spread alone shrinks just those rollouts that hold a rare disaster, and a walker
        keeps falling. The recent one alone lets disasters drown out the rest, and it walks badly.
        """
        advantages = centred(advantages, valid)
        variance = masked_mean(advantages.square(), valid).item()
        if not 1e-16 < variance < math.inf:
            return advantages
        self._variances.append(variance)
        return advantages / (variance * sum(self._variances) / len(self._variances)) ** 0.25

    def descend(
        self,
        objective: Tensor,  # [T B], to be raised
        policy: Assessment,
        values: Tensor,  # [T+1, B]
        returns: Tensor,  # [T, B]
        rollout: Rollout,
        update: Update,
    ) -> dict[str, Tensor]:
        """Update on the policy's objective, its entropy and the error of the values."""
        valid = rollout.tensor(rollout.valid).flatten()
        errors = (values[:-1] - returns).square().flatten()
        losses = self.settings.value * errors - objective + policy.penalty
        if self.entropy_weight:
            losses = losses - self.entropy_weight * policy.entropy
        update(masked_mean(losses, valid))
        terms = {"policy_loss": -objective, "value_loss": errors, "entropy": policy.entropy}
        return {name: term.detach()[valid] for name, term in terms.items()}


@dataclass(frozen=True)
class A3C:
    blueprint: Blueprint

    def agent(self) -> ActorCritic:
        blueprint = self.blueprint
        return ActorCritic(blueprint.settings.network, blueprint.spaces, blueprint.extra_inputs)

    def layout(self) -> Layout:
        return {}

    def learner(self, agent: Agent, seat: Seat) -> A3CLearner:
        return A3CLearner(agent, self.blueprint)
