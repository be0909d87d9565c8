"""Proximal policy optimization (Schulman et al., arXiv 1707.06347).

Unlike the paper's, each worker takes its passes over its own rollout while the others do the same,
and every minibatch goes straight to the shared model. The clipping then also bounds the harm of
other workers' updates. Minibatches are whole sequences, so that the LSTM can be unrolled.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from a3c.algorithms.a3c import A3C, A3CLearner
from a3c.contracts import Seat, Update
from a3c.experience.rollout import Rollout
from a3c.maths.losses import clipped_surrogate
from a3c.networks.agent import Agent
from a3c.settings.methods.actor_critic import PPOSettings


class PPOLearner(A3CLearner):
    settings: PPOSettings

    def learn(self, rollout: Rollout, update: Update) -> dict[str, Tensor]:
        steps, batch = rollout.valid.shape
        with torch.no_grad():  # the private weights are still those that acted
            policy, values = self.assess(rollout)
        acted = policy.log_probability.view(steps, batch)
        advantages, returns = self.targets(rollout, values)
        for _ in range(self.settings.epochs):
            for chosen in torch.randperm(batch).tensor_split(min(self.settings.minibatches, batch)):
                part = rollout.select(chosen.numpy())
                policy, values = self.assess(part)
                log_ratios = policy.log_probability - acted[:, chosen].flatten()
                objective = clipped_surrogate(
                    log_ratios, advantages[:, chosen].flatten(), self.settings.clip
                )
                figures = self.descend(objective, policy, values, returns[:, chosen], part, update)
        return figures


@dataclass(frozen=True)
class PPO(A3C):
    def learner(self, agent: Agent, seat: Seat) -> PPOLearner:
        return PPOLearner(agent, self.blueprint)
