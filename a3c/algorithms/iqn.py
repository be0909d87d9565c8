"""Implicit quantile networks (Dabney et al., arXiv 1806.06923), alone or as an ensemble.

The network learns the whole distribution of the return. Unlike the paper's, the policy reads it at
evenly spaced fractions of (0, --cvar) rather than random ones, so that it is repeatable.
"""

import torch
from torch import Tensor

from a3c.algorithms.dqn import DQN, QObjective
from a3c.maths.losses import quantile_huber
from a3c.networks.quantile_agent import QuantileAgent
from a3c.settings.methods.value import IQNSettings


class QuantileObjective(QObjective):
    settings: IQNSettings

    def fractions(self, rows: int) -> Tensor:
        return torch.rand(rows, self.settings.quantiles, device=self.device)

    def losses(self, values: Tensor, fractions: Tensor | None, targets: Tensor) -> Tensor:
        assert fractions is not None
        return quantile_huber(values, fractions, targets)


class IQN(DQN):
    agent_type = QuantileAgent
    objective_type = QuantileObjective
