"""The rewards that are learned from. Logs and scores keep the task's own."""

import numpy as np

from a3c.experience.rollout import Rollout
from a3c.maths.moments import pooled
from a3c.maths.returns import running_sums
from a3c.networks.normalizer import LIMIT, Normalizer
from a3c.settings.methods import Method


class RewardShaper:
    """Floors and clips rewards, divides them by the spread of the return, and scales them."""

    def __init__(self, settings: Method, statistics: Normalizer) -> None:
        self.settings, self.statistics = settings, statistics
        self.carried = np.zeros(1)

    def __call__(self, rollout: Rollout) -> np.ndarray:  # [T, B]
        settings = self.settings
        lowest = max(settings.reward_floor, -settings.reward_clip)
        rewards = rollout.rewards.clip(lowest, settings.reward_clip) * rollout.valid
        if settings.normalize_rewards:
            sums, self.carried = running_sums(rewards, rollout.ended, self.carried, settings.gamma)
            self.statistics.observe(sums[rollout.valid][:, None])
            # This rollout counts at once: the first reward of a sparse task sets the scale.
            known = np.array([self.statistics.moments.cpu().numpy(), self.statistics.pending])
            _, mean, variance = pooled(known)[:, 0]
            spread = variance**0.5 or abs(mean) or 1.0
            rewards = (rewards / spread).clip(-LIMIT, LIMIT)
        return rewards * settings.reward_scale

    def terminated(self, rollout: Rollout) -> np.ndarray:  # [T, B] bool
        """The endings after which nothing more is to be had.

        A finish line that cannot be seen coming would otherwise be as much of a shock as a fall.
        """
        return rollout.terminated & (rollout.rewards <= self.settings.bootstrap_above)
