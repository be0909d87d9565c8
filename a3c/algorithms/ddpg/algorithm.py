"""Deep deterministic policy gradient (Lillicrap et al., arXiv 1509.02971).

Twin critics, a delayed actor and smoothed targets make it TD3 (Fujimoto et al., arXiv 1802.09477).
Unlike in the papers, the actor and the critics learn in one update, from n-step returns.
"""

import itertools
from collections.abc import Iterator
from typing import Annotated, Literal

import torch

from a3c.algorithms.ddpg.agent import DeterministicAgent
from a3c.learning import Ineffective, ReplayAlgorithm, TDLoss, Transitions
from a3c.networks import Tensors
from a3c.settings import AnyCase, Count, NotNegative, Settings, Share, setting
from a3c.spaces import ActionCodec

SMOOTHING_LIMIT = 2.5  # in standard deviations


class DDPG(ReplayAlgorithm):
    """An off-policy actor-critic for continuous actions, with TD3's changes as settings."""

    preset_tables = ("replay", "ddpg")
    needs = "continuous actions with both bounds"
    structural = ("twin_critics",)
    target_every, target_rate, replay_ratio = 1, 0.02, 32.0

    noise: Annotated[Literal["gaussian", "ou"], AnyCase] = setting(
        "gaussian", "Exploration noise: independent, or Ornstein-Uhlenbeck."
    )
    noise_std: NotNegative = setting(0.2, "Its spread, in half ranges of the action.")
    ou_theta: Share = setting(0.15, "How much of the Ornstein-Uhlenbeck noise fades in a step.")
    twin_critics: bool = setting(False, "TD3: bootstrap from the lower of two critics.")
    policy_delay: Count = setting(1, "TD3: critic updates for each one of the actor (try 2).")
    target_smoothing: NotNegative = setting(0.0, "TD3: noise on the target's actions (try 0.2).")

    agent: DeterministicAgent

    def build_agent(self) -> DeterministicAgent:
        # In discrete time, an Ornstein-Uhlenbeck process is noise that resembles the last step's.
        correlation = 1 - self.ou_theta if self.noise == "ou" else 0.0
        return DeterministicAgent(self.spec, 1 + self.twin_critics, self.noise_std, correlation)

    def td_loss(self, batch: Transitions) -> TDLoss:
        inputs = self.agent.normalize(batch.observations)
        with self.agent.learning_precision():
            targets = batch.returns + batch.discounts * self._bootstrap(batch.later)
            values = self.agent.critics(inputs, batch.actions)
            errors = targets - values
            loss = (errors.square() * batch.weights).mean()
            self.log(value_loss=loss, value=values)
            if next(self._updates) % self.policy_delay == 0:
                gains = self.agent.critics.gains(
                    inputs, self.agent.actor(inputs).tanh(), lambda q: q[0]
                )
                loss = loss - (gains * batch.weights[0]).mean()
        return TDLoss(loss, errors.detach())

    @torch.no_grad()
    def _bootstrap(self, observations: Tensors) -> torch.Tensor:  # [N]
        inputs = self.agent.normalize(observations)
        actions = self.target.actor(inputs).tanh()
        if std := self.target_smoothing:
            noise = torch.randn_like(actions).clamp_(-SMOOTHING_LIMIT, SMOOTHING_LIMIT)
            actions.add_(noise, alpha=std).clamp_(-1, 1)
        return self.target.critics(inputs, actions).amin(0)

    def start(self) -> None:
        super().start()
        self._updates = itertools.count(1)

    def explore(self, warming_up: bool) -> None:
        self.agent.warming_up = warming_up

    @classmethod
    def fits(cls, actions: ActionCodec) -> bool:
        return not actions.sizes and all(actions.bounded)

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterator[str]:
        yield from super().conflicts(settings)
        if settings.changed("ou_theta") and settings["noise"] != "ou":
            yield "--ou-theta needs --noise ou"

    def ineffective(self) -> Ineffective:
        yield from super().ineffective()
        if not self.noise_std:
            yield ["noise", "ou_theta"], "--noise-std is 0"
