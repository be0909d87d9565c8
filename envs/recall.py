"""A task that only a policy with memory can solve."""

from typing import Any

import gymnasium as gym
import numpy as np


class Recall(gym.Env):
    """A cue, left or right, shows on the first step only. `delay` steps later it must be named.

    The right answer pays 1, so guessing averages 0.5. The observation is the cue (-1, 1 or 0 once
    it is hidden) and whether the answer is due.
    """

    def __init__(self, delay: int = 6) -> None:
        self.delay = delay
        self.observation_space = gym.spaces.Box(-1, 1, (2,))
        self.action_space = gym.spaces.Discrete(2)
        self._cue = self._time = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._cue, self._time = int(self.np_random.integers(2)), 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        due = self._time == self.delay
        self._time += 1
        return self._observe(), float(due and action == self._cue), due, False, {}

    def _observe(self) -> np.ndarray:
        cue = 2 * self._cue - 1 if self._time == 0 else 0
        return np.array([cue, self._time == self.delay], np.float32)
