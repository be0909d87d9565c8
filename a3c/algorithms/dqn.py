"""Deep Q-learning (Mnih et al., Nature 518, 2015), with double Q-learning (arXiv 1509.06461).

Unlike in the papers, every Hogwild worker both plays and replays, and returns sum several steps.
"""

from typing import Any, ClassVar

from a3c.learning import QLearning, ReplayAlgorithm, TDLoss, Transitions
from a3c.settings import Settings

# A goal widens the input, and most steps differ little in value unless the horizon is short.
WITH_HINDSIGHT = {"hidden_size": 128, "dueling": True, "gamma": 0.95}


class DQN(ReplayAlgorithm, QLearning):
    """Q-learning from a replay, on n-step targets."""

    preset_tables: ClassVar[tuple[str, ...]] = ("q", "replay", "dqn")

    def td_loss(self, batch: Transitions) -> TDLoss:
        targets = batch.returns[:, None] + batch.discounts[:, None] * self.bootstrap(batch.later)
        return self.q_loss(batch.observations, batch.actions, targets, batch.weights)

    @classmethod
    def dependent_defaults(cls, settings: Settings) -> dict[str, Any]:
        return super().dependent_defaults(settings) | (WITH_HINDSIGHT if settings["her"] else {})
