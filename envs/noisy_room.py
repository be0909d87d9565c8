"""A trap for curiosity: noise that can never be predicted, and that no action changes."""

from typing import Any

import gymnasium as gym
import numpy as np

CELLS, PIXELS = 5, 8


class NoisyRoom(gym.Env):
    """An episode is spent in one of two rooms, each a ring of five cells, and nothing pays.

    The actions step left or right, and one step in ten slips and stays put. The observation is the
    cell, one-hot, and then a screen of eight numbers: blank in the quiet room, and new noise at
    every step in the other. `room` fixes it at 0 (quiet) or 1 (noisy).
    """

    def __init__(self, room: int | None = None) -> None:
        if room not in (None, 0, 1):
            raise ValueError("room should be 0, 1 or None")
        self.room = room
        self.observation_space = gym.spaces.Box(-1, 1, (CELLS + PIXELS,))
        self.action_space = gym.spaces.Discrete(2)
        self._cell = self._noisy = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._cell, drawn = self.np_random.integers([CELLS, 2])
        self._noisy = drawn if self.room is None else self.room
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.np_random.random() >= 0.1:
            self._cell = (self._cell + 2 * action - 1) % CELLS
        return self._observe(), 0.0, False, False, {}

    def _observe(self) -> np.ndarray:
        screen = self.np_random.uniform(-1, 1, PIXELS) * self._noisy
        return np.concatenate([np.arange(CELLS) == self._cell, screen], dtype=np.float32)
