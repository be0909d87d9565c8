"""A task that needs Dict observations, memory and action masks all at once."""

from typing import Any

import gymnasium as gym
import numpy as np

DOORS, CORRIDOR = 3, 4


class Doors(gym.Env):
    """A sign at the start of a corridor names one of the three doors at its end, which pays 1.

    Actions 0 to 2 open a door, 3 walks on and 4 waits. `info["action_mask"]` allows doors only at
    the end and nothing else there, and an action that it forbids ends the episode with -1.
    """

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Dict(
            sign=gym.spaces.Discrete(DOORS + 1, start=-1),
            distance=gym.spaces.Box(0, CORRIDOR, (1,)),
        )
        self.action_space = gym.spaces.Discrete(DOORS + 2)
        self._door = self._distance = self._time = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._door, self._distance, self._time = int(self.np_random.integers(DOORS)), CORRIDOR, 0
        return self._observe(), {"action_mask": self._mask()}

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if not self._mask()[action]:
            return self._observe(), -1.0, True, False, {"action_mask": self._mask()}
        self._time += 1
        self._distance -= int(action == DOORS)
        opened, late = bool(action < DOORS), self._time >= 10 * CORRIDOR
        reward = float(action == self._door)
        return self._observe(), reward, opened, late, {"action_mask": self._mask()}

    def _observe(self) -> dict[str, Any]:
        sign = self._door if self._distance == CORRIDOR else -1
        return {"sign": sign, "distance": np.array([self._distance], np.float32)}

    def _mask(self) -> np.ndarray:
        return ((np.arange(DOORS + 2) < DOORS) == (self._distance == 0)).astype(np.int8)
