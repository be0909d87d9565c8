"""Soft actor-critic with a learned temperature (Haarnoja et al., arXiv 1812.05905).

Unlike in the paper, the critics have layer normalization and learn from n-step returns, the actor
learns on every second update, new steps are replayed more often than old ones (much as by Wang and
Ross, arXiv 1906.04009), and there are far fewer updates than steps unless the simulator is slow.
The entropy bonus is measured from its target, so that values stay in the reward's units.
"""

import itertools
import math
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from a3c import Spec
from a3c.learning import ReplayAlgorithm, TDLoss, Transitions
from a3c.networks import ActorNetwork, Critics, Decision, Memory, PreprocessingAgent, Tensors
from a3c.settings import Count, Positive, Settings, setting
from a3c.spaces import ActionCodec

LOG_STD_RANGE = -5.0, 1.0
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)
# Other goals come only once an episode has gone some way, so new steps are worth less, and few
# environments get there sooner. Most steps differ little in value unless the horizon is short.
WITH_HINDSIGHT = {"recency": 1.0, "envs_per_worker": 4, "warm_up": 1000, "gamma": 0.95}
WITH_HINDSIGHT |= {"lr": 2e-3, "target_rate": 0.1}


class SquashedGaussianAgent(PreprocessingAgent):
    """A Gaussian policy under a tanh, and twin critics."""

    rate_factors: ClassVar = {"log_temperature": 5.0}  # it has far to go in a short run

    def __init__(self, spec: Spec, temperature: float) -> None:
        super().__init__(spec)
        size = len(spec.spaces.actions.bounded)
        self.actor = ActorNetwork(self.architecture, self.inputs, 2 * size)
        self.critics = Critics(self.architecture, self.inputs, size, 2, layer_norm=True)
        logarithm = nn.ParameterList([torch.tensor([math.log(temperature)])])
        self.training_only["log_temperature"] = logarithm
        self.warming_up = False  # the method sets it

    def sample(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        """Actions [N, size] that gradients pass through, and their log-probabilities [N]."""
        drawn, noise, log_std = self._draw(inputs)
        # The slope of tanh is 4 / (e^x + e^-x)^2.
        terms = log_std.sub(drawn.logaddexp(-drawn), alpha=2).addcmul(noise, noise, value=0.5)
        return drawn.tanh(), -drawn.shape[1] * (LOG_SQRT_TWO_PI + math.log(4)) - terms.sum(1)

    def act(self, observation: Tensors, memory: Memory, explore: bool) -> Decision:
        inputs = self.normalize(observation)
        values = self._draw(inputs)[0].tanh() if explore else self._most_likely(inputs)
        action = {"continuous": values.uniform_(-1, 1) if explore and self.warming_up else values}
        return Decision(action, action)

    def value(self, observation: Tensors, memory: Memory) -> Tensor:
        inputs = self.normalize(observation)
        return self.critics(inputs, self._most_likely(inputs)).mean(0)

    def separate_groups(self) -> dict[str, nn.Module]:
        return {"critic": self.critics} | super().separate_groups()

    def _draw(self, inputs: Tensors) -> tuple[Tensor, Tensor, Tensor]:  # [N, size] each
        """A sample before the tanh, the standard noise in it, and the logarithm of its spread."""
        mean, raw = self.actor(inputs).chunk(2, 1)
        low, high = LOG_STD_RANGE
        log_std = low + (high - low) * (raw + 1).sigmoid()
        noise = torch.randn_like(mean)
        return mean.addcmul(noise, log_std.exp()), noise, log_std

    def _most_likely(self, inputs: Tensors) -> Tensor:
        return self.actor(inputs).chunk(2, 1)[0].tanh()


class SAC(ReplayAlgorithm):
    """Soft actor-critic."""

    preset_tables = ("sac",)
    needs = "continuous actions with both bounds"
    total_steps, replay_size, warm_up, envs_per_worker, num_steps = 500_000, 500_000, 2000, 16, 4
    batch_size, replay_ratio, max_replay_ratio, n_step = 256, 16.0, 256.0, 3
    target_every, target_rate = 1, 0.03
    hidden_size, activation, lr, recency = 128, "silu", 1e-3, 3.0

    target_std: Annotated[Positive, Field(le=0.45)] = setting(
        0.15, "Aim for the entropy of a Gaussian with this spread, in half ranges of the action."
    )
    temperature: Positive = setting(0.01, "The entropy's first weight.")
    policy_delay: Count = setting(2, "Critic updates for each one of the actor.")

    agent: SquashedGaussianAgent

    def build_agent(self) -> SquashedGaussianAgent:
        return SquashedGaussianAgent(self.spec, self.temperature)

    def td_loss(self, batch: Transitions) -> TDLoss:
        agent, inputs = self.agent, self.agent.normalize(batch.observations)
        log_temperature = next(agent.training_only["log_temperature"].parameters())
        temperature = log_temperature.detach().exp()
        with agent.learning_precision():
            with torch.no_grad():
                later = agent.normalize(batch.later)
                actions, log_probabilities = agent.sample(later)
                bonus = temperature * (-log_probabilities - self.target_entropy)
                soft_values = self.target.critics(later, actions).amin(0) + bonus
            values = agent.critics(inputs, batch.actions)
            errors = batch.returns + batch.discounts * soft_values - values
            loss = (errors.square() * batch.weights).mean()
            self.log(value_loss=loss, value=values)

            if next(self._updates) % self.policy_delay == 0:
                actions, log_probabilities = agent.sample(inputs)
                gains = agent.critics.gains(inputs, actions, lambda twins: twins.amin(0))
                loss = loss + ((temperature * log_probabilities - gains) * batch.weights[0]).mean()
                entropy = -log_probabilities.detach().mean()
                loss = loss + log_temperature.sum() * (entropy - self.target_entropy)
                self.log(entropy=entropy, temperature=temperature)
        return TDLoss(loss, errors.detach())

    def start(self) -> None:
        super().start()
        size, self._updates = len(self.spec.spaces.actions.bounded), itertools.count(1)
        self.target_entropy = size * (math.log(self.target_std) + LOG_SQRT_TWO_PI + 0.5)

    def explore(self, warming_up: bool) -> None:
        self.agent.warming_up = warming_up

    @classmethod
    def fits(cls, actions: ActionCodec) -> bool:
        return not actions.sizes and all(actions.bounded)

    @classmethod
    def dependent_defaults(cls, settings: Settings) -> dict[str, Any]:
        return super().dependent_defaults(settings) | (WITH_HINDSIGHT if settings["her"] else {})
