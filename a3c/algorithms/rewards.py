"""The rewards that are learned from. Logs and scores keep the task's own."""

import numpy as np

from a3c.experience.rollout import Rollout
from a3c.maths.moments import pooled
from a3c.maths.returns import running_sums
from a3c.networks.normalizer import LIMIT, Normalizer
from a3c.settings import Settings


class RewardShaper:
    """Floors and clips rewards, divides them by the spread of the return, and scales them."""

    def __init__(self, settings: Settings, statistics: Normalizer) -> None:
        self.settings, self.discount = settings.method, settings.discount
        self.statistics, self.carried, self.spread = statistics, np.zeros(1), 1.0

    def __call__(self, rollout: Rollout) -> np.ndarray:  # [T, B]
        rewards = self.bounded(rollout)
        if self.settings.normalize_rewards:
            rewards = (rewards / self.spread).clip(-LIMIT, LIMIT)
        return rewards * self.settings.reward_scale

    def bounded(self, rollout: Rollout) -> np.ndarray:  # [T, B]
        """Only floored and clipped. This adds the rollout to `spread`."""
        settings = self.settings
        lowest = max(settings.reward_floor, -settings.reward_clip)
        rewards = rollout.rewards.clip(lowest, settings.reward_clip) * rollout.valid
        if settings.normalize_rewards:
            sums, self.carried = running_sums(rewards, rollout.ended, self.carried, self.discount)
            self.statistics.observe(sums[rollout.valid][:, None])
            # This rollout counts at once: the first reward of a sparse task sets the scale.
            known = np.array([self.statistics.moments.cpu().numpy(), self.statistics.pending])
            _, mean, variance = pooled(known)[:, 0]
            self.spread = float(variance**0.5 or abs(mean) or 1.0)
        return rewards

    def terminated(self, rollout: Rollout) -> np.ndarray:  # [T, B] bool
        """The endings after which nothing more is to be had.

        A finish line that cannot be seen coming would otherwise be as much of a shock as a fall.
        """
        return rollout.terminated & (rollout.rewards <= self.settings.bootstrap_above)
