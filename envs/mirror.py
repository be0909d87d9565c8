"""A tiny task for choice networks, which neither of its two specialists can solve."""

from typing import Any

import gymnasium as gym
import numpy as np

LENGTH, STRETCH = 20, 5


class Mirror(gym.Env):
    """Each step shows a side, and pays 1 for pointing to it or, in the mirror world, away from it.

    The world changes every five steps, unless `world` fixes it at 0 (plain) or 1 (mirror). So a
    policy that knows one world scores 10 of 20. The observation is the side and the world, and
    `info["label"]` is the world too. With `continuous`, the action's sign does the pointing.
    """

    def __init__(self, world: int | None = None, continuous: bool = False) -> None:
        if world not in (None, 0, 1):
            raise ValueError("world should be 0, 1 or None")
        self.world = world
        self.observation_space = gym.spaces.MultiDiscrete([2, 2])
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self._time = self._first_world = self._answer = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._time, self._first_world = 0, int(self.np_random.integers(2))
        return self._ask()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = float((np.asarray(action).item() > 0) == self._answer)
        self._time += 1
        observation, info = self._ask()
        return observation, reward, False, self._time >= LENGTH, info

    def _ask(self) -> tuple[np.ndarray, dict[str, Any]]:
        changing = (self._first_world + self._time // STRETCH) % 2
        world, side = changing if self.world is None else self.world, self.np_random.integers(2)
        self._answer = int(side) ^ world
        return np.array([side, world]), {"label": world}
