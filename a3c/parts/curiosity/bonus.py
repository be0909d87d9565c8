"""A bonus for what is new, as a part of any policy-gradient method.

The bonus has its own value head and return, which runs on across episodes' ends: otherwise dying
would cost future bonuses, and finishing would too (Burda et al., arXiv 1810.12894). Unlike in its
paper, ICM's bonus is treated so as well.
"""

from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from a3c import Part, Rollout
from a3c.learning import ReturnSpread, when_on_host
from a3c.maths import generalized_advantages, masked_mean
from a3c.networks import LIMIT, ActorCritic, Outputs, Value
from a3c.parts.curiosity.networks import CuriosityNetwork, ICMNetwork, RNDNetwork
from a3c.settings import Fraction, NotNegative, setting

VALUE_HEAD = "critic_of_bonus"


class Curiosity(Part):
    """A bonus from a network's error. Several add up, and the last of them has the value head."""

    name: ClassVar[str]
    network_type: ClassVar[type[CuriosityNetwork]]

    bonus: NotNegative = setting(0.5, "Weight of curiosity, where the task's reward has 1.")
    bonus_gamma: Annotated[Fraction, Field(lt=1)] = setting(0.99, "Discount on future bonuses.")

    def heads(self, agent: ActorCritic) -> dict[str, nn.Module]:
        network = self.network_type(agent.inputs, self.spec.spaces.actions)
        return {
            self.name: network,
            **({VALUE_HEAD: Value(agent.trunk.width)} if self._is_last else {}),
        }

    def start(self) -> None:
        network = self.agent.training_only[self.name]
        assert isinstance(network, CuriosityNetwork)
        self.network, self.spread = (
            network,
            ReturnSpread(network.bonus_statistics, self.bonus_gamma),
        )
        self._loss: Tensor | float = 0.0

    def advantages(self, rollout: Rollout, outputs: Outputs, advantages: Tensor) -> Tensor:
        bonuses = self.bonuses(rollout, outputs) + rollout.extras.get("bonuses", 0)
        if not self._is_last:
            rollout.extras["bonuses"] = bonuses
            return advantages
        with torch.no_grad():
            values = self._values(outputs)
        counted = self._counted(rollout)
        never, tau = torch.zeros_like(counted), self.algorithm.tau
        gains = generalized_advantages(bonuses, values, never, counted, self.bonus_gamma, tau)
        rollout.extras["bonus_returns"] = gains + values[:-1]
        return advantages + self.bonus * gains

    def bonuses(self, rollout: Rollout, outputs: Outputs) -> Tensor:  # [T, B]
        """The network's error over the spread of its discounted sum. This readies `loss` too."""
        network, valid = self.network, rollout.valid
        when_on_host(rollout.observations["vector"][1:], lambda rows: network.observe(rows[valid]))
        with self.agent.learning_precision():
            surprise = network(network.view(outputs.rows, outputs.inputs), rollout.flat_samples())
        self._loss = rollout.mean(surprise.losses.view(valid.shape))
        errors = surprise.errors.float().nan_to_num(posinf=0).view(valid.shape) * rollout.tensor(
            valid
        )
        when_on_host(errors, lambda values: self.spread(values, np.zeros_like(valid), valid))
        bonuses = (errors / network.bonus_statistics.divisor).clamp(max=LIMIT)
        self.log(**{f"{self.name}_bonus": rollout.mean(bonuses), f"{self.name}_loss": self._loss})
        return bonuses

    def loss(self, rollout: Rollout, outputs: Outputs) -> Tensor | float:
        """The network's loss, given once a rollout however many passes the policy takes."""
        loss, self._loss = self._loss, 0.0
        return loss

    def value_loss(self, rollout: Rollout, outputs: Outputs) -> Tensor | float:
        if not self._is_last:
            return 0.0
        errors = self._values(outputs)[:-1] - rollout.extras["bonus_returns"]
        loss = masked_mean(errors.square(), self._counted(rollout))
        self.log(bonus_value_loss=loss)
        return loss

    @property
    def _is_last(self) -> bool:
        return self is [part for part in self.algorithm.parts if isinstance(part, Curiosity)][-1]

    def _values(self, outputs: Outputs) -> Tensor:  # [T+1, B]
        return self.agent.training_only[VALUE_HEAD](outputs.critic_features).view(outputs.shape)

    @staticmethod
    def _counted(rollout: Rollout) -> Tensor:  # [T, B] bool
        """The valid steps, and the filler steps that join one episode's return to the next."""
        return rollout.tensor(rollout.valid | rollout.filler)


class RND(Curiosity):
    """The bonus of random network distillation."""

    name, network_type = "rnd", RNDNetwork


class ICM(Curiosity):
    """The bonus of the intrinsic curiosity module."""

    name, network_type = "icm", ICMNetwork
