"""Scaling rewards and advantages for learning. Logs and scores keep the task's own rewards."""

import math
from collections import deque

import numpy as np
from torch import Tensor

from a3c.devices import when_on_host
from a3c.experience.rollout import Rollout
from a3c.maths.losses import centred, masked_mean
from a3c.maths.returns import running_sums
from a3c.networks.normalizer import LIMIT, Spread
from a3c.settings import Settings

LEAST_VARIANCE = 1e-16  # advantages with less are all alike


class ReturnSpread:
    """The running standard deviation of a reward's discounted sum."""

    def __init__(self, statistics: Spread, discount: float) -> None:
        self.statistics, self.discount, self._carried = statistics, discount, np.zeros(1)

    def __call__(self, rewards: np.ndarray, ended: np.ndarray, valid: np.ndarray) -> float:
        sums, self._carried = running_sums(rewards, ended, self._carried, self.discount)
        return self.statistics.including(sums[valid])


class RewardShaper:
    """Floors and clips rewards, divides them by the spread of the return, and scales them."""

    def __init__(self, settings: Settings, statistics: Spread) -> None:
        self.settings, self.discount = settings.learning, settings.discount
        self._measure, self.spread = ReturnSpread(statistics, self.discount), 1.0

    def __call__(self, rollout: Rollout) -> np.ndarray:  # [T, B]
        rewards = self.bounded(rollout)
        return rewards.clip(-self.limit, self.limit) * (self.settings.reward_scale / self.spread)

    @property
    def limit(self) -> float:
        """The largest reward that is learned from as it is, in the task's units."""
        return LIMIT * self.spread if self.settings.normalize_rewards else np.inf

    def clipped(self, rewards: np.ndarray) -> np.ndarray:
        """Apply `--reward-floor` and `--reward-clip`."""
        clip = self.settings.reward_clip
        return rewards.clip(max(self.settings.reward_floor, -clip), clip)

    def bounded(self, rollout: Rollout) -> np.ndarray:  # [T, B]
        """The rewards, floored and clipped but not scaled. This adds the rollout to `spread`."""
        rewards = self.clipped(rollout.rewards) * rollout.valid
        if self.settings.normalize_rewards is not False:
            self.spread = self._measure(rewards, rollout.ended, rollout.valid)
        return rewards

    def terminated(self, rollout: Rollout) -> np.ndarray:  # [T, B] bool
        """The terminations, less those that `--bootstrap-above` treats as time-outs.

        A finish line that cannot be seen coming would otherwise be as much of a shock as a fall.
        """
        return rollout.terminated & (rollout.rewards <= self.settings.bootstrap_above)


class AdvantageNormalizer:
    """Centres advantages, and divides by the geometric mean of their own and the recent spread.

    Their own spread alone shrinks just those rollouts that hold a rare disaster, and a walker
    keeps falling. The recent one alone lets disasters drown out the rest, and it walks badly.
    """

    def __init__(self, rollouts: int) -> None:
        """Measure the recent spread over so many rollouts. With 1 this is plain standardising."""
        self._earlier: deque[float] = deque(maxlen=rollouts - 1)  # variances

    def __call__(self, advantages: Tensor, valid: Tensor) -> Tensor:  # [T, B] each
        advantages = centred(advantages, valid)
        variance = masked_mean(advantages.square(), valid)
        recent = (variance + sum(self._earlier)) / (len(self._earlier) + 1)
        when_on_host(variance, self._remember)
        return advantages / (variance**0.25 * recent**0.25).where(variance > LEAST_VARIANCE, 1)

    def _remember(self, variance: np.ndarray) -> None:
        if LEAST_VARIANCE < variance < math.inf:
            self._earlier.append(float(variance))
